namespace books {
inline int clamp(int value, int limit) {
  if (value > limit)
    return limit;
  return value < -limit ? -limit : value;
}

template <class T> struct Ledger {
  T *entries;
  int count;
  T at(int i) const { return clamp(entries[i], 1000); }
  T total() const {
    T sum = 0;
    for (int i = 0; i < count; i++)
      sum += at(i);
    return sum;
  }
};
} // namespace books
