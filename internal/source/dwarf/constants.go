package dwarf

// The numbers of DWARF 5, chapter 7, and of the GNU extensions that compilers use.

// A form is a DW_FORM_*, section 7.5.6.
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

// DW_TAG_*, section 7.5.3.
const (
	tagClassType         = 0x02
	tagEnumerationType   = 0x04
	tagLexicalBlock      = 0x0b
	tagStructureType     = 0x13
	tagUnionType         = 0x17
	tagInlinedSubroutine = 0x1d
	tagModule            = 0x1e
	tagCatchBlock        = 0x25
	tagSubprogram        = 0x2e
	tagTryBlock          = 0x32
	tagVariable          = 0x34
	tagNamespace         = 0x39
	tagCallSite          = 0x48
	tagGNUCallSite       = 0x4109
)

// DW_UT_*, section 7.5.1.
const (
	unitCompile      = 1
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// DW_LANG_*, section 7.12.
const (
	langCPlusPlus    = 0x04
	langObjCPlusPlus = 0x11
	langCPlusPlus03  = 0x19
	langCPlusPlus11  = 0x1a
	langRust         = 0x1c
	langCPlusPlus14  = 0x21
	langCPlusPlus17  = 0x2a
	langCPlusPlus20  = 0x2b
)

// An attribute is one of the few DW_AT_* that symbolizing reads, as an index into an entry's values.
// There is room for 32, the bits of entry.present.
type attribute uint8

const (
	atOther attribute = iota
	atSibling
	atLocation
	atName
	atStmtList
	atLowPC
	atHighPC
	atLanguage
	atCompDir
	atProducer
	atAbstractOrigin
	atDeclColumn
	atDeclFile
	atDeclLine
	atExternal
	atSpecification
	atRanges
	atCallColumn
	atCallFile
	atCallLine
	atSignature
	atLinkageName
	atStrOffsetsBase
	atAddrBase
	atRnglistsBase
	atDwoName
	atCallAllCalls
	atCallReturnPC
	atDwoID
	atGNURangesBase
	atDiscriminator
	attributeCount
)

// attributeOf translates the codes of section 7.5.4.
func attributeOf(code uint64) attribute {
	switch code {
	case 0x01: // DW_AT_sibling
		return atSibling
	case 0x02: // DW_AT_location
		return atLocation
	case 0x03: // DW_AT_name
		return atName
	case 0x10: // DW_AT_stmt_list
		return atStmtList
	case 0x11: // DW_AT_low_pc
		return atLowPC
	case 0x12: // DW_AT_high_pc
		return atHighPC
	case 0x13: // DW_AT_language
		return atLanguage
	case 0x1b: // DW_AT_comp_dir
		return atCompDir
	case 0x25: // DW_AT_producer
		return atProducer
	case 0x31: // DW_AT_abstract_origin
		return atAbstractOrigin
	case 0x39: // DW_AT_decl_column
		return atDeclColumn
	case 0x3a: // DW_AT_decl_file
		return atDeclFile
	case 0x3b: // DW_AT_decl_line
		return atDeclLine
	case 0x3f: // DW_AT_external
		return atExternal
	case 0x47: // DW_AT_specification
		return atSpecification
	case 0x55: // DW_AT_ranges
		return atRanges
	case 0x57: // DW_AT_call_column
		return atCallColumn
	case 0x58: // DW_AT_call_file
		return atCallFile
	case 0x59: // DW_AT_call_line
		return atCallLine
	case 0x69: // DW_AT_signature
		return atSignature
	case 0x6e, 0x2007: // DW_AT_linkage_name, DW_AT_MIPS_linkage_name
		return atLinkageName
	case 0x72: // DW_AT_str_offsets_base
		return atStrOffsetsBase
	case 0x73, 0x2133: // DW_AT_addr_base, DW_AT_GNU_addr_base
		return atAddrBase
	case 0x74: // DW_AT_rnglists_base
		return atRnglistsBase
	case 0x76, 0x2130: // DW_AT_dwo_name, DW_AT_GNU_dwo_name
		return atDwoName
	case 0x7a, 0x2117: // DW_AT_call_all_calls, DW_AT_GNU_all_call_sites
		return atCallAllCalls
	case 0x7d: // DW_AT_call_return_pc
		return atCallReturnPC
	case 0x2131: // DW_AT_GNU_dwo_id
		return atDwoID
	case 0x2132: // DW_AT_GNU_ranges_base
		return atGNURangesBase
	case 0x2136: // DW_AT_GNU_discriminator
		return atDiscriminator
	}
	return atOther
}
