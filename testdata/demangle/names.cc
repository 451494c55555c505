// Each part makes the compilers write another production of the C++ mangling.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

namespace {
struct Hidden { int value; };
}

namespace shop {
enum class Unit { piece, kilo = -3 };

struct Item {
  explicit Item(int) {}
  virtual ~Item() {}
  std::string label() const { return "item"; }
  int count() && noexcept { return 1; }
  int weight(char) const volatile & { return 2; }
  explicit operator bool() const { return true; }
  template <class T> operator T *() { return nullptr; }
  template <class T> bool operator<(const T &) const { return true; }
  template <class T> Item &operator<<(T &&) { return *this; }
  void *operator new[](std::size_t size) { return ::operator new(size); }
  struct { int next() { return 0; } } cursor;
  int price = 0;
};

struct Taxed { virtual Taxed *self() { return this; } virtual ~Taxed() {} };
struct Book : virtual Item, Taxed { Book() : Item(1) {} Book *self() override { return this; } };
struct Gift : Item { using Item::Item; };

template <Unit U, bool B, unsigned long N, char C> int literals() { return N; }
template <class... T> std::tuple<T...> gather(const T &...items) { return {items...}; }
template <class T> auto twice(T x) -> decltype(x + x) { return x + x; }
template <class T> typename std::enable_if<(sizeof(T) > 2), int>::type wide(T) { return 1; }
template <class T> concept Priced = requires(T t) { t.price; };
template <Priced T> int priceOf(T &t) { return t.price; }
template <template <class...> class C, class T> void fill(C<T> &) {}
template <class T> int later(T x) { return [x](auto y) { return x + y; }(2); }

void callbacks(void (*)(int), int (Item::*)(char) const volatile &, int Item::*, const char (&)[4], int (*)[2][3]) {}
void (*chooser(std::nullptr_t, ...))(int) { return nullptr; }
int operator""_kg(unsigned long long) { return 0; }
thread_local std::string lastSeen = "none";

int use(std::ostream &out) {
  static Book book;
  Gift gift(2);
  std::vector<Hidden> hidden{{2}, {1}};
  std::sort(hidden.begin(), hidden.end(), [](const Hidden &a, const Hidden &b) { return a.value < b.value; });
  std::map<std::string, std::unique_ptr<Item>> stock;
  stock.emplace(gift.label(), std::make_unique<Item>(3));
  std::function<int(int)> call = [&](int x) { return later(x); };
  int *none = gift;
  gift << 1 << "text";
  delete[] new Item[1]{Item(1)};
  fill(hidden);
  gather();
  gather(1, 'c', lastSeen);
  out << bool(gift) << (gift < 1) << gift.weight('a') << Item(1).count() << gift.cursor.next() << none;
  return call(literals<Unit::kilo, true, 7, 'x'>() + twice(1) + wide(1L) + priceOf(gift));
}
}
