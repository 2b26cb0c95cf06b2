/**
 * Whole part of a real that may depend on parameters, which to_int refuses.
 *
 * @param x Any real
 * @return floor(x), clamped to 0 .. 2^30 - 1
 */
int integer_floor(real x) {
  int stride = 1;
  int whole = 0;
  while (stride < 536870912 && 2 * stride <= x) {
    stride *= 2;
  }
  while (stride > 0) {
    if (whole + stride <= x) {
      whole += stride;
    }
    stride = stride %/% 2;
  }
  return whole;
}
