package external

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/profsym/profsym/symbol"
)

// llvmSymbolizer serves every binary from one process, a line of JSON for each address.
type llvmSymbolizer struct{ options Options }

type llvmAnswer struct {
	Address string
	Error   *struct{ Message string }
	Symbol  []struct {
		FunctionName, FileName, StartFileName, StartAddress string
		Line, Column, Discriminator, StartLine              int
	}
	Data struct{ Name, Start, Size string }
}

// arguments also returns how a request begins. A path that a request line cannot hold
// safely becomes an argument instead: quotes have no escape, and old versions split long lines.
func (l llvmSymbolizer) arguments(t target, command string) (args []string, before string) {
	const longestPath = 900
	args = []string{"--output-style=JSON", "--inlines", "--no-demangle", "--functions=linkage"}
	for _, hint := range l.options.DSYMHints {
		args = append(args, "--dsym-hint="+hint)
	}
	module := t.path
	if t.arch != "" {
		module += ":" + t.arch
	}
	if len(module) > longestPath || strings.ContainsAny(module, "\"\r\n") {
		return append(args, "--obj="+module), command + " "
	}
	return args, command + ` "` + module + `" `
}

func (l llvmSymbolizer) code(t target) exchange[[]symbol.Frame] {
	args, before := l.arguments(t, "CODE")
	return exchange[[]symbol.Frame]{args: args, before: before, after: "\n", read: readLLVMFrames}
}

func (l llvmSymbolizer) data(t target) exchange[symbol.Variable] {
	args, before := l.arguments(t, "DATA")
	return exchange[symbol.Variable]{args: args, before: before, after: "\n", read: readLLVMVariable}
}

func readLLVMAnswer(output *lines, address uint64) (llvmAnswer, error) {
	var answer llvmAnswer
	line, err := output.next()
	if err != nil {
		return answer, err
	}
	if json.Unmarshal([]byte(line), &answer) != nil {
		return answer, unexpected(line)
	}
	if answer.Error != nil {
		return answer, &refusal{answer.Error.Message}
	}
	if echo, ok := parseAddress(answer.Address); !ok || echo != address {
		return answer, unexpected(line)
	}
	return answer, nil
}

func readLLVMFrames(output *lines, address uint64) ([]symbol.Frame, error) {
	answer, err := readLLVMAnswer(output, address)
	frames := make([]symbol.Frame, len(answer.Symbol))
	for i, s := range answer.Symbol {
		frames[i] = symbol.Frame{
			LinkageName: s.FunctionName, File: s.FileName, Line: s.Line, Column: s.Column,
			Discriminator: s.Discriminator, StartFile: s.StartFileName, StartLine: s.StartLine,
		}
		start, ok := parseAddress(s.StartAddress)
		switch {
		case s.FunctionName == "_mh_execute_header": // all that a stripped Mach-O program has left
			frames[i].LinkageName = ""
		case ok && start <= address && i == len(frames)-1:
			frames[i].Offset = address - start
		}
	}
	return frames, err
}

func readLLVMVariable(output *lines, address uint64) (symbol.Variable, error) {
	answer, err := readLLVMAnswer(output, address)
	data := answer.Data
	start, _ := parseAddress(data.Start)
	size, _ := parseAddress(data.Size)
	if address-start >= max(size, 1) { // it lets a symbol without a size cover all that follows
		return symbol.Variable{}, err
	}
	return symbol.Variable{Name: data.Name, Start: start, Size: size}, err
}

func parseAddress(text string) (uint64, bool) {
	digits, ok := strings.CutPrefix(text, "0x")
	address, err := strconv.ParseUint(digits, 16, 64)
	return address, ok && err == nil
}
