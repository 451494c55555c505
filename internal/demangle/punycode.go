package demangle

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// The parameters of RFC 3492, section 5.
const (
	punyBase        = 36
	punyTMin        = 1
	punyTMax        = 26
	punySkew        = 38
	punyDamp        = 700
	punyInitialBias = 72
	punyInitialN    = 128
)

// decodePunycode follows RFC 3492, section 6.2, with Rust's underscore as the delimiter.
func decodePunycode(encoded string) (string, bool) {
	const digits = "abcdefghijklmnopqrstuvwxyz0123456789"
	delimiter := strings.LastIndexByte(encoded, '_')
	decoded := []rune(encoded[:max(delimiter, 0)])
	s := scanner{input: encoded[delimiter+1:]}
	var codePoint, index, bias int64 = punyInitialN, 0, punyInitialBias
	for damp := int64(punyDamp); s.rest() != ""; damp = 2 {
		var delta, weight int64 = 0, 1
		for k := int64(punyBase); ; k += punyBase {
			digit := int64(strings.IndexByte(digits, s.next()))
			if digit < 0 || weight > 1<<40 {
				return "", false
			}
			delta += digit * weight
			threshold := min(max(k-bias, punyTMin), punyTMax)
			if digit < threshold {
				break
			}
			weight *= punyBase - threshold
		}
		length := int64(len(decoded) + 1)
		codePoint += (index + delta) / length
		index = (index + delta) % length
		if codePoint > utf8.MaxRune || !utf8.ValidRune(rune(codePoint)) {
			return "", false
		}
		decoded = slices.Insert(decoded, int(index), rune(codePoint))
		index++
		bias = adaptBias(delta/damp, length)
	}
	return string(decoded), true
}

// adaptBias is section 6.1, for a delta that is already damped.
func adaptBias(delta, length int64) int64 {
	delta += delta / length
	var k int64
	for delta > (punyBase-punyTMin)*punyTMax/2 {
		delta /= punyBase - punyTMin
		k += punyBase
	}
	return k + (punyBase-punyTMin+1)*delta/(delta+punySkew)
}
