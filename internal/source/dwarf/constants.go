package dwarf

// The numbers of DWARF 5, chapter 7, and of the GNU extensions that compilers use.

type form uint16

const (
	formAddr          form = 0x01
	formBlock2        form = 0x03
	formBlock4        form = 0x04
	formData2         form = 0x05
	formData4         form = 0x06
	formData8         form = 0x07
	formString        form = 0x08
	formBlock         form = 0x09
	formBlock1        form = 0x0a
	formData1         form = 0x0b
	formFlag          form = 0x0c
	formSdata         form = 0x0d
	formStrp          form = 0x0e
	formUdata         form = 0x0f
	formRefAddr       form = 0x10
	formRef1          form = 0x11
	formRef2          form = 0x12
	formRef4          form = 0x13
	formRef8          form = 0x14
	formRefUdata      form = 0x15
	formIndirect      form = 0x16
	formSecOffset     form = 0x17
	formExprloc       form = 0x18
	formFlagPresent   form = 0x19
	formStrx          form = 0x1a
	formAddrx         form = 0x1b
	formRefSup4       form = 0x1c
	formStrpSup       form = 0x1d
	formData16        form = 0x1e
	formLineStrp      form = 0x1f
	formRefSig8       form = 0x20
	formImplicitConst form = 0x21
	formLoclistx      form = 0x22
	formRnglistx      form = 0x23
	formRefSup8       form = 0x24
	formStrx1         form = 0x25
	formStrx2         form = 0x26
	formStrx3         form = 0x27
	formStrx4         form = 0x28
	formAddrx1        form = 0x29
	formAddrx2        form = 0x2a
	formAddrx3        form = 0x2b
	formAddrx4        form = 0x2c
	formGNUAddrIndex  form = 0x1f01
	formGNUStrIndex   form = 0x1f02
	formGNURefAlt     form = 0x1f20
	formGNUStrpAlt    form = 0x1f21
	formAddrxOffset   form = 0x2001 // LLVM's
)

const (
	tagLexicalBlock      = 0x0b
	tagCatchBlock        = 0x25
	tagTryBlock          = 0x32
	tagInlinedSubroutine = 0x1d
	tagModule            = 0x1e
	tagSubprogram        = 0x2e
	tagVariable          = 0x34
	tagNamespace         = 0x39
	tagCallSite          = 0x48
	tagGNUCallSite       = 0x4109
)

const (
	unitCompile      = 1
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// An attribute is one of the few that symbolizing reads, as an index into an entry's values.
type attribute uint8

const (
	atOther attribute = iota
	atSibling
	atName
	atLinkageName
	atLowPC
	atHighPC
	atRanges
	atAbstractOrigin
	atSpecification
	atDeclFile
	atDeclLine
	atCallFile
	atCallLine
	atCallColumn
	atDiscriminator
	atLocation
	atStmtList
	atCompDir
	atStrOffsetsBase
	atAddrBase
	atRnglistsBase
	atGNURangesBase
	atDwoName
	atDwoID
	atCallReturnPC
	atCallAllCalls
	attributeCount
)

func attributeOf(code uint64) attribute {
	switch code {
	case 0x01:
		return atSibling
	case 0x02:
		return atLocation
	case 0x03:
		return atName
	case 0x10:
		return atStmtList
	case 0x11:
		return atLowPC
	case 0x12:
		return atHighPC
	case 0x1b:
		return atCompDir
	case 0x31:
		return atAbstractOrigin
	case 0x3a:
		return atDeclFile
	case 0x3b:
		return atDeclLine
	case 0x47:
		return atSpecification
	case 0x55:
		return atRanges
	case 0x57:
		return atCallColumn
	case 0x58:
		return atCallFile
	case 0x59:
		return atCallLine
	case 0x6e, 0x2007:
		return atLinkageName
	case 0x72:
		return atStrOffsetsBase
	case 0x73, 0x2133:
		return atAddrBase
	case 0x74:
		return atRnglistsBase
	case 0x76, 0x2130:
		return atDwoName
	case 0x7a, 0x2117:
		return atCallAllCalls
	case 0x7d:
		return atCallReturnPC
	case 0x2131:
		return atDwoID
	case 0x2132:
		return atGNURangesBase
	case 0x2136:
		return atDiscriminator
	}
	return atOther
}
