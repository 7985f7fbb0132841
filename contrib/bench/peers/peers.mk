# Builds the peers' programs in the current folder, for compare.py.
# make -f peers.mk PREFIX=installed-systole bare|openmpi|oshmem|mpich|tbb

here := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))
root := $(abspath $(here)../../..)
CXXFLAGS ?= -O2
# Systole's headers are searched last, so that a peer gets its own shmem.h.
flags = -std=c++20 -pthread -I$(root) -idirafter $(root)/include -DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX $(CXXFLAGS)
harness := $(wildcard $(root)/contrib/bench/harness/*.cpp)
headers := $(wildcard $(root)/contrib/bench/*/*.hpp) $(root)/include/systole/private/options.hpp

harness.o: $(harness) $(headers)
	printf '#include "%s"\n' $(harness) | $(CXX) $(flags) -c -x c++ - -o $@

bare: compiler = $(PREFIX)/bin/oshc++
openmpi: compiler = mpicxx.openmpi
mpich: compiler = mpicxx.mpich
oshmem: compiler = shmemc++
tbb: compiler = $(CXX)
tbb: libraries = -ltbb

bare oshmem tbb: %: $(here)%.cpp
openmpi mpich: $(here)mpi.cpp
bare openmpi oshmem mpich tbb: harness.o
	$(compiler) $(flags) $(filter %.cpp,$^) harness.o -o $@ $(libraries)
