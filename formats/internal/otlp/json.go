package otlp

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/profsym/profsym/formats/internal/wire"
	"github.com/profsym/profsym/internal/base/binread"
)

// JSON is turned into protobuf when it is read and back when it is written, so that the rest of the package knows one form.

// unreadMember is the field in which a member that the schema lacks makes that round trip, as the text "key":value.
const unreadMember = protowire.MaxValidNumber

// fromJSON encodes a ProfilesData, which must be valid JSON, as protobuf.
func fromJSON(out wire.Message, text []byte) (wire.Message, error) {
	p := jsonParser{text: text, out: out}
	err := p.object(dataKind, 0)
	return p.out, err
}

// A jsonParser walks text that is known to be valid JSON.
type jsonParser struct {
	text []byte
	at   int
	out  wire.Message
}

// peek returns the first byte of the next token. In valid JSON, commas and colons say nothing.
func (p *jsonParser) peek() byte {
	for p.text[p.at] <= ' ' || p.text[p.at] == ',' || p.text[p.at] == ':' {
		p.at++
	}
	return p.text[p.at]
}

// take skips a bracket if it comes next.
func (p *jsonParser) take(bracket byte) bool {
	if p.peek() != bracket {
		return false
	}
	p.at++
	return true
}

// value skips the next value, or key, and returns its text.
func (p *jsonParser) value() []byte {
	first := p.peek()
	start := p.at
	p.at++
	switch first {
	case '{', '[':
		for !p.take(first + '}' - '{') { // either closing bracket is two past its opening one
			p.value()
		}
	case '"':
		for p.text[p.at] != '"' {
			if p.text[p.at] == '\\' {
				p.at++
			}
			p.at++
		}
		p.at++
	default:
		p.at += bytes.IndexAny(p.text[p.at:], ",]} \t\r\n")
	}
	return p.text[start:p.at]
}

func (p *jsonParser) object(k kind, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if !p.take('{') {
		return errors.New("an object is expected")
	}
	for !p.take('}') {
		quoted := p.value()
		key := unquote(quoted)
		number := k.numberOf(key)
		switch {
		case k == profileKind && key == "sample", k == locationKind && key == "line":
			return oldLayout("1.8 or older")
		case number == 0:
			member := bytes.NewBuffer(append(bytes.Clone(quoted), ':'))
			if err := json.Compact(member, p.value()); err != nil {
				return err
			}
			p.out = p.out.Bytes(unreadMember, member.Bytes())
		case p.peek() == 'n': // null
			p.value()
		default:
			if err := p.member(number, k.field(number), depth); err != nil {
				return inField(k.field(number), err)
			}
		}
	}
	return nil
}

// numberOf returns the field that a key names, in camel case or as in the .proto file, or 0.
func (k kind) numberOf(key string) protowire.Number {
	isSnakeCase := strings.Contains(key, "_")
	if isSnakeCase {
		key = strings.ReplaceAll(key, "_", "")
	}
	for number, f := range schema[k] {
		if f.name != "" && (f.name == key || isSnakeCase && strings.EqualFold(f.name, key)) {
			return protowire.Number(number)
		}
	}
	return 0
}

func (p *jsonParser) member(number protowire.Number, f *field, depth int) error {
	if !f.repeated {
		return p.element(number, f.kind, depth)
	}
	if !p.take('[') {
		return errors.New("an array is expected")
	}
	for !p.take(']') {
		if err := p.element(number, f.kind, depth); err != nil {
			return err
		}
	}
	return nil
}

func (p *jsonParser) element(number protowire.Number, k kind, depth int) error {
	if k.isMessage() {
		var start int
		p.out, start = begin(p.out, number)
		err := p.object(k, depth+1)
		p.out = end(p.out, start)
		return err
	}
	token := p.value()
	text := unquote(token)
	var value uint64
	var err error
	switch {
	case k >= stringKind && token[0] != '"':
		return errors.New("a string is expected")
	case k == stringKind:
		p.out = p.out.Text(number, text)
	case k == idKind:
		var id []byte
		id, err = hex.DecodeString(text)
		p.out = p.out.Bytes(number, id)
	default:
		value, err = parseNumber(text, k)
		p.out = appendNumber(protowire.AppendTag(p.out, number, k.wireType()), k, value)
	}
	if err != nil {
		return fmt.Errorf("%.40q is not a valid value", text)
	}
	return nil
}

// unquote returns the content of a string, or the text of any other token.
func unquote(token []byte) string {
	switch {
	case token[0] != '"':
		return binread.View(token)
	case bytes.IndexByte(token, '\\') < 0:
		return binread.View(token[1 : len(token)-1])
	}
	var text string
	_ = json.Unmarshal(token, &text) // it is valid
	return text
}

func parseNumber(text string, k kind) (uint64, error) {
	text = strings.TrimSuffix(text, ".0") // as tools that know only floating point write a whole number
	switch k {
	case boolKind:
		if text == "true" {
			return 1, nil
		}
		_, err := strconv.ParseBool(text)
		return 0, err
	case doubleKind:
		value, err := strconv.ParseFloat(text, 64)
		return math.Float64bits(value), err
	case int32Kind:
		value, err := strconv.ParseInt(text, 10, 32)
		return uint64(value), err
	case int64Kind:
		value, err := strconv.ParseInt(text, 10, 64)
		return uint64(value), err
	default:
		return strconv.ParseUint(text, 10, 64)
	}
}

// appendJSON appends a checked message as a JSON object.
func appendJSON(out []byte, k kind, message []byte) []byte {
	out = append(out, '{')
	for number := range schema[k] {
		if f := k.field(protowire.Number(number)); f != nil {
			out = appendMember(out, protowire.Number(number), f, message)
		}
	}
	for member := range each(message, unreadMember) {
		out = append(separate(out), member...)
	}
	return append(out, '}')
}

// separate appends a comma, unless an object, an array or a member's value is about to start.
func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' || last == ':' {
		return out
	}
	return append(out, ',')
}

func appendMember(out []byte, number protowire.Number, f *field, message []byte) []byte {
	start := 0 // of the value
	var room [32]uint64
	for in := wire.Walk(message); in.Next(); {
		if in.Number != number {
			continue
		}
		switch {
		case start == 0:
			out = append(append(append(separate(out), '"'), f.name...), `":`...)
			start = len(out)
			if f.repeated {
				out = append(out, '[')
			}
		case !f.repeated:
			out = out[:start] // the last one counts
		}
		switch {
		case f.kind.isMessage():
			out = appendJSON(separate(out), f.kind, in.Bytes())
		case f.kind == stringKind:
			out = appendQuoted(separate(out), in.Bytes())
		case f.kind == idKind:
			out = append(hex.AppendEncode(append(out, '"'), in.Bytes()), '"')
		default:
			for _, value := range appendNumbers(room[:0], &in, f.kind) {
				out = appendJSONNumber(separate(out), f.kind, value)
			}
		}
	}
	if start != 0 && f.repeated {
		out = append(out, ']')
	}
	return out
}

func appendQuoted(out, text []byte) []byte {
	if !bytes.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' || r == utf8.RuneError }) {
		return append(append(append(out, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // a string cannot fail
	return append(out, quoted...)
}

// appendJSONNumber quotes the numbers that JavaScript cannot hold, as protobuf's JSON mapping does.
func appendJSONNumber(out []byte, k kind, value uint64) []byte {
	switch k {
	case boolKind:
		return strconv.AppendBool(out, value != 0)
	case int32Kind:
		return strconv.AppendInt(out, int64(int32(value)), 10)
	case int64Kind:
		return append(strconv.AppendInt(append(out, '"'), int64(value), 10), '"')
	case doubleKind:
		text := strconv.FormatFloat(math.Float64frombits(value), 'g', -1, 64)
		switch text {
		case "NaN":
			text = `"NaN"`
		case "+Inf":
			text = `"Infinity"`
		case "-Inf":
			text = `"-Infinity"`
		}
		return append(out, text...)
	default:
		return append(strconv.AppendUint(append(out, '"'), value, 10), '"')
	}
}
