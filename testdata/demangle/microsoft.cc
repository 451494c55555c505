// Functions whose names cover Microsoft's decoration. It includes nothing, so that it compiles without Windows' headers.
namespace shop {
struct Item { int price; int cost(long) const; static int count; };
union Word { int i; float f; };
enum class Size { small };
template <class T, int N> struct Row { Row() {} ~Row() {} T &operator[](unsigned) { return cell; } operator const T *() const { return &cell; } T cell; };
template struct Row<Item, 3>;
template struct Row<Row<wchar_t, -20>, 0>;
template <auto V> void constant() {}
template <class... T> void pack(T &&...) {}
template <int &R> void refers() {}
template <template <class, int> class T> void nested() {}
int total;
int Item::cost(long) const { return price; }
void builtins(signed char, char, unsigned char, short, unsigned short, unsigned, unsigned long, long long, unsigned long long, bool, ...) {}
void more(float, double, long double, char8_t, char16_t, char32_t, decltype(nullptr), Word, Size) {}
void pointers(const volatile int *const *, int *__restrict, int (&)[3][4], const char *(*)(Item, Item), Item &&, Item &&, int Item::*) {}
void members(int (Item::*)(long) const, void (*)() noexcept, int (*(*)(int))[2]) {}
int (*returnsFunction(char))(int) { return nullptr; }
const Item returnsConst() { return {}; }
int __vectorcall vector(int) { return 0; }
struct Ops {
  bool operator<(const Ops &) const &; int operator<=>(int) &&; void operator>>=(int) volatile; void operator()();
  static void *operator new[](decltype(sizeof 0));
protected: void guarded();
private: static void hidden();
};
bool Ops::operator<(const Ops &) const & { return true; }
int Ops::operator<=>(int) && { return 0; }
void Ops::operator>>=(int) volatile {}
void Ops::operator()() {}
void *Ops::operator new[](decltype(sizeof 0)) { return &total; }
void Ops::guarded() {}
void Ops::hidden() {}
int operator""_cents(unsigned long long) { return 0; }
struct Left { virtual void draw(); virtual ~Left(); };
struct Right { virtual void draw(); virtual ~Right(); };
struct Both : Left, Right { void draw() override; ~Both() override; };
struct Shared : virtual Left { Shared(); void draw() override; };
void Both::draw() {}
Both::~Both() {}
Shared::Shared() {}
Both both;
inline Row<int, 1> inlineRow;
struct Holder { static Both member; };
Both Holder::member;
namespace { struct Secret {}; void secret(Secret) {} }
inline int local(int x) { static Both once; struct Inner { static int get() { return 1; } }; return [x](auto y) { return x + y; }(Inner::get()); }
void use() {
  constant<7>(); constant<&total>(); constant<&Item::cost>(); constant<&Left::draw>(); constant<&Both::draw>(); constant<&Shared::draw>(); constant<&Item::price>();
  pack(); pack(1, both, "ab"); refers<total>(); nested<Row>(); secret({}); local(1);
}
} // namespace shop
