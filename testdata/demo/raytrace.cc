// A ray tracer without a C library, so that every frame of its profile lies in this file.
// A second process, "preview", draws a smaller picture.

struct Vec {
  float x, y, z;
  Vec operator+(Vec o) const { return {x + o.x, y + o.y, z + o.z}; }
  Vec operator-(Vec o) const { return {x - o.x, y - o.y, z - o.z}; }
  Vec operator*(float k) const { return {x * k, y * k, z * k}; }
};

static float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

static Vec normalize(Vec v) { return v * (1 / __builtin_sqrtf(dot(v, v))); }

template <typename T> T clamp(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

struct Ray {
  Vec origin, direction;
};

struct Sphere {
  Vec centre;
  float radius;

  float intersect(const Ray &ray) const {
    Vec toCentre = centre - ray.origin;
    float along = dot(toCentre, ray.direction);
    float inside = radius * radius - dot(toCentre, toCentre) + along * along;
    return inside < 0 ? -1 : along - __builtin_sqrtf(inside);
  }
};

struct Scene {
  Sphere spheres[6];

  [[gnu::noinline]] const Sphere *nearest(const Ray &ray, float &distance) const {
    const Sphere *found = nullptr;
    distance = 1e9f;
    for (const Sphere &sphere : spheres) {
      float d = sphere.intersect(ray);
      if (d > 1e-3f && d < distance)
        distance = d, found = &sphere;
    }
    return found;
  }

  float light(Vec point, Vec normal) const {
    Vec toLamp = normalize(Vec{-6, 9, -4} - point);
    float distance;
    if (nearest({point, toLamp}, distance))
      return 0.1f;
    return clamp(dot(normal, toLamp), 0.1f, 1.0f);
  }

  [[gnu::noinline]] float trace(const Ray &ray, int bounces) const {
    float distance;
    const Sphere *hit = nearest(ray, distance);
    if (!hit)
      return 0.2f;
    Vec point = ray.origin + ray.direction * distance;
    Vec normal = normalize(point - hit->centre);
    float colour = light(point, normal);
    if (bounces == 0)
      return colour;
    Vec mirrored = ray.direction - normal * (2 * dot(ray.direction, normal));
    return 0.7f * colour + 0.3f * trace({point, mirrored}, bounces - 1);
  }
};

Scene scene = {{{{0, -101, 5}, 100}, {{0, 0, 5}, 1}, {{-2, 0, 4}, 1}, {{2, 0, 4}, 1}, {{-1, 2, 6}, 1}, {{1, 2, 6}, 1}}};
volatile float brightness;

[[gnu::noinline]] void render(int size) {
  for (int y = 0; y < size; y++)
    for (int x = 0; x < size; x++) {
      Vec direction = normalize({float(x) / size - 0.5f, 0.5f - float(y) / size, 0.6f});
      brightness = brightness + scene.trace({{0, 0, 0}, direction}, 2);
    }
}

static long systemCall(long number, long a = 0, const void *b = nullptr) {
  asm volatile("xor %%edx, %%edx; xor %%r10d, %%r10d; syscall" : "+a"(number) : "D"(a), "S"(b) : "rcx", "rdx", "r10", "r11", "memory");
  return number;
}

int main() {
  enum { Fork = 57, Exit = 60, Wait4 = 61, Prctl = 157, SetName = 15 };
  bool preview = systemCall(Fork) == 0;
  if (preview)
    systemCall(Prctl, SetName, "preview");
  else
    systemCall(Wait4, -1);
  render(preview ? 1200 : 2600);
  systemCall(Exit);
}

extern "C" [[gnu::naked]] void _start() { asm("xor %ebp, %ebp; call main"); }
