/* For tools that measure coll/basic's algorithms against each other, such as systole-bench --tune.
 * The component's file exports one of these as SYSTOLE_COLL_TUNING_SYMBOL. It is valid while the
 * module is in use, for one thread at a time. */
#ifndef SYSTOLE_MCA_COLL_TUNING_H
#define SYSTOLE_MCA_COLL_TUNING_H

#include <systole/mca/coll.h>

#define SYSTOLE_COLL_TUNING_SYMBOL "mca_coll_basic_tuning"

typedef struct systole_coll_tuning {
  /* The algorithms that can run the operation on this team, from `place` 0 on; NULL past the last.
   * *mapped_only says whether it leaves private buffers to the next rule. */
  const char* (*algorithm)(const systole_coll_team_t* team, int op, size_t place, int* mapped_only);
  /* Teams made from now on follow these rules instead of coll_basic_rules. All PEs give the same
   * ones, and bad ones end the job. */
  void (*use_rules)(const char* rules);
} systole_coll_tuning_t;

#endif
