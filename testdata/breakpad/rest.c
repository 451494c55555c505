int rest(int n) { return n / 7; }
