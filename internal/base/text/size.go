package text

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// ParseSize reads a positive number of bytes, such as 4096, 512M or 2GiB. Every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	number, scale := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(text), "B"), "I"), 1.0
	if unit := strings.IndexAny(number, "KMGT"); unit > 0 && unit == len(number)-1 {
		number, scale = number[:unit], math.Pow(1024, float64(1+strings.IndexByte("KMGT", number[unit])))
	}
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	valid := size*scale >= 1 && size*scale < 1<<62
	if err != nil || !valid {
		return 0, errors.New("want a size such as 500M or 20G")
	}
	return int64(size * scale), nil
}
