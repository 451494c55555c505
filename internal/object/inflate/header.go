package inflate

func (d *Decoder) useFixedCode() error {
	if d.fixed {
		return nil // an empty block takes ten bits, and must not cost two tables
	}
	var sizes [litlenSymbols + distanceSymbols]uint8
	for symbol := range sizes {
		switch {
		case symbol >= litlenSymbols:
			sizes[symbol] = 5
		case symbol < 144, symbol >= 280:
			sizes[symbol] = 8
		case symbol < 256:
			sizes[symbol] = 9
		default:
			sizes[symbol] = 7
		}
	}
	d.fixed = true
	return d.tables.build(sizes[:litlenSymbols], sizes[litlenSymbols:])
}

// readCode reads the header of a block with dynamic Huffman codes (RFC 1951, section 3.2.7).
func (d *Decoder) readCode() error {
	const headerBits = 7
	litlens := 257 + d.take(5) // HLIT
	distances := 1 + d.take(5) // HDIST
	headers := 4 + d.take(4)   // HCLEN
	if litlens > litlenSymbols-2 || distances > distanceSymbols-2 {
		return errCodeSizes
	}
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var headerSizes [len(order)]uint8
	for _, symbol := range order[:headers] {
		headerSizes[symbol] = uint8(d.take(3))
	}
	var table [1 << headerBits]entry
	if err := buildTable(table[:], headerBits, headerSizes[:], literalEntry); err != nil {
		return err
	}
	sizes := make([]uint8, 0, litlenSymbols+distanceSymbols)
	for len(sizes) < litlens+distances {
		e := table[d.peek()%uint64(len(table))]
		d.position += e.size()
		symbol := e.literal()
		var size uint8
		repeat := 1
		switch {
		case e.kind() == stop, symbol == 16 && len(sizes) == 0:
			return errCodeSizes
		case symbol < 16:
			size = symbol
		case symbol == 16:
			size = sizes[len(sizes)-1]
			repeat = 3 + d.take(2)
		case symbol == 17:
			repeat = 3 + d.take(3)
		default:
			repeat = 11 + d.take(7)
		}
		if len(sizes)+repeat > litlens+distances {
			return errCodeSizes
		}
		for range repeat {
			sizes = append(sizes, size)
		}
	}
	d.fixed = false
	return d.tables.build(sizes[:litlens], sizes[litlens:])
}
