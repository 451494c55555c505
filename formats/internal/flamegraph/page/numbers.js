// Puts the values of one sample type into words.

class Numbers {
  constructor(column) {
    this.column = column ?? { Measure: "samples", Steps: [], Whole: 0, Base: 0, Signed: false };
  }

  sign(value) {
    if (value < 0) return "−";
    return value > 0 && this.column.Signed ? "+" : "";
  }

  // size shows a value's size in the largest unit that it fills once rounded, to at least three digits.
  size(value) {
    if (value === 0) return "0";
    const size = Math.abs(value);
    const [first, ...larger] = this.column.Steps;
    const step = larger.reduce((best, next) => (size >= next.Size - best.Size / 2 ? next : best), first);
    const scaled = size / step.Size;
    const decimals = step === first ? 0 : [99.95, 9.995].filter((limit) => scaled < limit).length;
    return `${scaled.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals })} ${step.Suffix}`.trim();
  }

  amount(value) {
    return this.sign(value) + this.size(value);
  }

  fraction(value) {
    return Math.abs(value) / (this.column.Whole || 1);
  }

  share(value) {
    const percent = 100 * this.fraction(value);
    if (percent > 0 && percent < 0.01) return `${this.sign(value)}<0.01%`;
    return `${this.sign(value)}${percent.toFixed(percent < 1 ? 2 : 1)}%`;
  }

  heading(sum) {
    const { Measure, Base, HasBase } = this.column;
    const heading = `${this.amount(sum)} ${Measure}`;
    if (Base > 0) return `${heading}, ${this.share(sum)} of the base’s ${this.size(Base)}`;
    return HasBase ? `${heading}, and the base has none` : heading;
  }
}
