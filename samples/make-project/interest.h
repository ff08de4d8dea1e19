#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/// Saves `deposit` a year at `rate`. Returns null, or what went wrong.
const char* save(float deposit, float rate, int years, float* balance);

#ifdef __cplusplus
}
#endif
