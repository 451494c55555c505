sink = amount * 3;
amount += sink / 7;
