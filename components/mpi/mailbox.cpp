#include "mailbox.hpp"

namespace mpi {

bool Mailbox::Transit::is_over() {
  int done = 0;
  return PMPI_Test(&request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done != 0;
}

Mailbox::~Mailbox() {
  drain(comm_, [&] { receive(); }, [&] { return delivered(); });
  if (incoming_) PMPI_Wait(&incoming_->request, MPI_STATUS_IGNORE);
}

void Mailbox::send(int pe, Words words) {
  delivered();
  Transit& transit = outgoing_.emplace_back(Letter{pe, std::move(words)});
  Words& kept = transit.letter.words;
  PMPI_Issend(kept.data(), static_cast<int>(kept.size()), MPI_UINT64_T, pe, 0, comm_,
              &transit.request);
}

std::optional<Mailbox::Letter> Mailbox::receive() {
  if (!incoming_) {
    int found = 0;
    int count = 0;
    MPI_Status status;
    // A probe that fails also makes progress, which only the next one gains from.
    for (int tries = 0; tries < 2 && found == 0; ++tries) {
      if (PMPI_Iprobe(MPI_ANY_SOURCE, 0, comm_, &found, &status) != MPI_SUCCESS) return {};
    }
    if (found == 0) return {};
    PMPI_Get_count(&status, MPI_UINT64_T, &count);
    incoming_ = Transit{{status.MPI_SOURCE, Words(static_cast<size_t>(count))}};
    PMPI_Irecv(incoming_->letter.words.data(), count, MPI_UINT64_T, status.MPI_SOURCE, 0, comm_,
               &incoming_->request);
  }
  if (!incoming_->is_over()) return {};
  Letter letter = std::move(incoming_->letter);
  incoming_.reset();
  return letter;
}

bool Mailbox::delivered() {
  while (!outgoing_.empty() && outgoing_.front().is_over()) outgoing_.pop_front();
  return outgoing_.empty();
}

}  // namespace mpi
