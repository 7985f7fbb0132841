/* The one syntax of sizes: in parameters, SHMEM_SYMMETRIC_SIZE and a component's own texts. */
#ifndef SYSTOLE_MCA_SIZE_H
#define SYSTOLE_MCA_SIZE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Every size is below this. */
#define SYSTOLE_MCA_SIZE_BOUND (INT64_C(1) << 62)

/* The rest of this file serves systole_mca_parse_size, at its end. */

typedef struct systole_mca_scan {
  const char* at;
  const char* end;
} systole_mca_scan_t;

/* Takes the next character if it is one of these, and returns its place among them, or -1. */
static inline int systole_mca_scan_one(systole_mca_scan_t* scan, const char* among) {
  const char* found = scan->at != scan->end && *scan->at ? strchr(among, *scan->at) : NULL;
  if (!found) return -1;
  ++scan->at;
  return (int)(found - among);
}

static inline int64_t systole_mca_scan_all(systole_mca_scan_t* scan, const char* among) {
  int64_t count = 0;
  while (systole_mca_scan_one(scan, among) >= 0) ++count;
  return count;
}

/* Takes such as "e-3", if that comes next. One that no text could make up for is cut short. */
static inline int64_t systole_mca_scan_exponent(systole_mca_scan_t* scan) {
  systole_mca_scan_t rest = *scan;
  if (systole_mca_scan_one(&rest, "eE") < 0) return 0;
  const int is_negative = systole_mca_scan_one(&rest, "+-") == 1;
  int64_t value = 0;
  for (int digit; (digit = systole_mca_scan_one(&rest, "0123456789")) >= 0; *scan = rest) {
    if (value < INT64_C(1) << 56) value = 10 * value + digit;
  }
  return is_negative ? -value : value;
}

/* Of `before` digits, a point, and more digits up to `count` in all. Zeros surround them. */
static inline int systole_mca_digit(const char* digits, int64_t before, int64_t count, int64_t i) {
  return i < 0 || i >= count ? 0 : digits[i < before ? i : i + 1] - '0';
}

/* The bytes in a text such as 4096, 64k, 1.5M, 2 GiB or 1e6, rounded up; or -1 if it is no size. A
 * fraction of a byte needs a suffix, because "16.384" may well mean 16384. With `lenient`, as
 * OpenSHMEM asks, it does not, and anything may follow the k, m, g or t.
 * It is exact, which a double is not, and unlike strtod it ignores the program's locale. */
static inline int64_t systole_mca_parse_size(const char* text, size_t length, int lenient) {
  const char* const blanks = " \t\r\n\f\v";
  systole_mca_scan_t scan = {text, text + length};
  systole_mca_scan_all(&scan, blanks);
  systole_mca_scan_one(&scan, "+");
  const char* digits = scan.at;
  const int64_t before = systole_mca_scan_all(&scan, "0123456789");
  int64_t count = before;
  if (systole_mca_scan_one(&scan, ".") == 0) count += systole_mca_scan_all(&scan, "0123456789");
  int64_t point = before + systole_mca_scan_exponent(&scan);
  systole_mca_scan_all(&scan, blanks);
  const int shift = 10 * ((systole_mca_scan_one(&scan, "kKmMgGtT") + 2) / 2);
  if (shift != 0) systole_mca_scan_one(&scan, "iI");
  systole_mca_scan_one(&scan, "bB");
  systole_mca_scan_all(&scan, blanks);
  if (count == 0 || (scan.at != scan.end && (!lenient || shift == 0))) return -1;

  /* Twenty zeros make any number too large, or less than a byte. */
  point = point < -20 ? -20 : point > count + 20 ? count + 20 : point;
  int64_t whole = 0;
  for (int64_t i = 0; i < point; ++i) {
    if (whole > (SYSTOLE_MCA_SIZE_BOUND >> shift) / 10) return -1;
    whole = 10 * whole + systole_mca_digit(digits, before, count, i);
  }
  int64_t part = 0; /* rounding up at each digit is the same as once at the end */
  for (int64_t i = count - 1; i >= point; --i) {
    part = (((int64_t)systole_mca_digit(digits, before, count, i) << shift) + part + 9) / 10;
  }
  if (part != 0 && shift == 0 && !lenient) return -1;
  const int64_t bytes = (whole << shift) + part;
  return bytes < SYSTOLE_MCA_SIZE_BOUND ? bytes : -1;
}

#endif
