//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Debug info alternates between literals and short matches in a way that no processor predicts, so
// the loop does not branch on which comes next. Each round takes a literal if there is one, and then
// either a literal or a match; what does not apply has a size or a length of 0.
//
// A refill gives 57 bits. A round takes 11 + 11 + 8 + 13 at most, which leaves the 11 that the next
// round looks up while its own refill is under way.

#define BITS     AX
#define TABLES   BX
#define SIZE     CX
#define ENTRY    DX  // an index, then what is found there
#define SRC      SI
#define OUT      DI
#define POSITION R8
#define LIMIT    R9
#define MASK     R10
#define NO_MATCH R11
#define DISTANCE R12
#define FROM     R13
#define LENGTH   R14
#define TEMP     R15

#define REFILL \
	MOVQ  POSITION, BITS      \
	SHRQ  $3, BITS            \
	MOVL  POSITION, TEMP      \
	ANDL  $7, TEMP            \
	SHRXQ TEMP, (SRC)(BITS*1), BITS

// INDEX makes ENTRY the index of the next literal or length.
#define INDEX ANDNL BITS, MASK, ENTRY

// TAKE_DISTANCE consumes the distance whose entry is ENTRY, and points FROM at the match.
#define TAKE_DISTANCE \
	BZHIQ   ENTRY, BITS, DISTANCE    \
	SHRXQ   ENTRY, BITS, BITS        \
	MOVBLZX ENTRY, TEMP              \
	ADDQ    TEMP, POSITION           \
	RORXL   $8, ENTRY, TEMP          \
	SHRXL   TEMP, DISTANCE, DISTANCE \
	SHRL    $16, ENTRY               \
	ADDL    ENTRY, DISTANCE          \
	INDEX                            \
	MOVQ    OUT, FROM                \
	SUBQ    DISTANCE, FROM

// func decodeAssembly(t *tables, src *byte, position uint64, dst *byte, out, limit int) (newPosition uint64, newOut int)
TEXT ·decodeAssembly(SB), NOSPLIT, $0-64
	MOVQ t+0(FP), TABLES
	MOVQ src+8(FP), SRC
	MOVQ position+16(FP), POSITION
	MOVQ dst+24(FP), OUT
	MOVQ limit+40(FP), LIMIT
	ADDQ OUT, LIMIT
	ADDQ out+32(FP), OUT
	MOVL $-(1<<const_litlenBits), MASK
	MOVL $(1024<<16), NO_MATCH // a distance of no bits, clear of the stores that are in flight

restart:
	CMPQ OUT, LIMIT
	JAE  done
	REFILL
	INDEX
	PCALIGN $32

round:
	MOVBLZX 1(TABLES)(ENTRY*4), SIZE
	MOVBLZX 2(TABLES)(ENTRY*4), ENTRY
	REFILL
	MOVB    ENTRY, (OUT)
	SHRXQ   SIZE, BITS, BITS
	INDEX
	ADDQ    SIZE, POSITION
	CMPL    SIZE, $1
	SBBQ    $-1, OUT // one on if it was a literal

	MOVBLZX (TABLES)(ENTRY*4), SIZE
	MOVBLZX 3(TABLES)(ENTRY*4), LENGTH
	CMPL    SIZE, $const_stop
	JAE     rareSymbol
	SHRXQ   SIZE, BITS, BITS
	MOVBLZX 2(TABLES)(ENTRY*4), TEMP
	MOVBLZX BITS, ENTRY
	MOVL    tables_distances(TABLES)(ENTRY*4), ENTRY
	ADDQ    SIZE, POSITION
	MOVB    TEMP, (OUT)
	CMPL    LENGTH, $1
	CMOVLCS NO_MATCH, ENTRY
	ADCQ    $0, OUT
	TESTB   $const_kindMask, ENTRY
	JNZ     rareDistance
	TAKE_DISTANCE
	CMPL    LENGTH, DISTANCE
	JA      anyCopy
	VMOVDQU (FROM), Y0
	VMOVDQU Y0, (OUT)
	ADDQ    LENGTH, OUT
	CMPQ    OUT, LIMIT
	JB      round

done:
	VZEROUPPER
	SUBQ dst+24(FP), OUT
	MOVQ POSITION, newPosition+48(FP)
	MOVQ OUT, newOut+56(FP)
	RET

rareSymbol:
	MOVL (TABLES)(ENTRY*4), ENTRY
	CMPL SIZE, $const_link
	JB   direct
	MOVL BITS, TEMP
	SHRL $const_litlenBits, TEMP
	ANDL $((1<<(const_maxCodeSize-const_litlenBits))-1), TEMP
	SHRL $16, ENTRY
	ADDL TEMP, ENTRY
	MOVL (TABLES)(ENTRY*4), ENTRY

direct:
	TESTB   $const_stop, ENTRY
	JNZ     done
	MOVL    ENTRY, SIZE
	ANDL    $63, SIZE
	RORXL   $16, ENTRY, TEMP
	MOVL    ENTRY, LENGTH
	SHRL    $24, LENGTH
	TESTB   $const_longLength, ENTRY
	JZ      short
	BZHIL   SIZE, BITS, DISTANCE
	SHRXL   TEMP, DISTANCE, DISTANCE
	LEAL    const_minLength(LENGTH)(DISTANCE*1), LENGTH

anyDistance:
	ADDQ    SIZE, POSITION
	SHRXQ   SIZE, BITS, BITS
	MOVBLZX BITS, ENTRY
	MOVL    tables_distances(TABLES)(ENTRY*4), ENTRY

rareDistance:
	REFILL
	CMPB ENTRY, $const_link
	JB   checkDistance
	MOVL BITS, TEMP
	SHRL $const_distanceBits, TEMP
	ANDL $((1<<(const_maxCodeSize-const_distanceBits))-1), TEMP
	SHRL $16, ENTRY
	ADDL TEMP, ENTRY
	MOVL tables_distances(TABLES)(ENTRY*4), ENTRY

checkDistance:
	TESTB $const_stop, ENTRY
	JNZ   badDistance
	TAKE_DISTANCE

anyCopy:
	// A vector has as many right bytes as the distance, and the next overwrites the others.
	// Those then repeat at twice the distance.
	ADDQ OUT, LENGTH

widen:
	CMPL    DISTANCE, $64
	JAE     copy
	VMOVDQU (FROM), Y0
	VMOVDQU 32(FROM), Y1
	VMOVDQU Y0, (OUT)
	VMOVDQU Y1, 32(OUT)
	ADDQ    DISTANCE, OUT
	ADDL    DISTANCE, DISTANCE
	CMPQ    OUT, LENGTH
	JB      widen
	JMP     copied

copy:
	VMOVDQU (FROM), Y0
	VMOVDQU 32(FROM), Y1
	VMOVDQU Y0, (OUT)
	VMOVDQU Y1, 32(OUT)
	ADDQ    $64, FROM
	ADDQ    $64, OUT
	CMPQ    OUT, LENGTH
	JB      copy

copied:
	MOVQ LENGTH, OUT
	CMPQ OUT, LIMIT
	JB   round
	JMP  done

short:
	TESTL LENGTH, LENGTH
	JNZ   anyDistance
	MOVB  TEMP, (OUT)
	INCQ  OUT
	ADDQ  SIZE, POSITION
	JMP   restart

badDistance:
	SUBQ SIZE, POSITION // back to the length, for decodeOne to refuse
	JMP  done
