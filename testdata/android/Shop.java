/** Throws from methods that ProGuard renames, merges under one name and inlines. */
public class Shop {
    public static void main(String[] arguments) {
        for (int items = 0; items < 3; items++) {
            try {
                new Cart().total(items + arguments.length);
            } catch (RuntimeException e) {
                e.printStackTrace(System.out);
            }
        }
    }
}

class Cart {
    long total(int items) {
        if (items == 0) {
            return Price.cents(items);
        }
        return items == 1 ? add("" + items) + add("0") : remove(items) + remove(0);
    }

    long add(String name) {
        long sum = name.length();
        return sum / (sum - 1) + name.hashCode();
    }

    long remove(int place) {
        long[] items = new long[place];
        return items[place] + items[place + 1];
    }
}

class Price {
    static long cents(int items) {
        return 100 / items;
    }
}
