//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Sixteen lanes of ones, then sixteen of zeros: reading from n lanes before the middle selects the first n.
DATA ·masks+0(SB)/8, $-1
DATA ·masks+8(SB)/8, $-1
DATA ·masks+16(SB)/8, $-1
DATA ·masks+24(SB)/8, $-1
DATA ·masks+32(SB)/8, $-1
DATA ·masks+40(SB)/8, $-1
DATA ·masks+48(SB)/8, $-1
DATA ·masks+56(SB)/8, $-1
GLOBL ·masks(SB), RODATA|NOPTR, $128

// PANEL is the loop over the panel at R14, given how to LOAD and STORE a pair of registers and to multiply a ROW.
// A tile of four rows stays in registers while AX walks along those rows of a, and BX down b. The last few rows go
// one at a time. DI is dst, R15 base and SI a; R8 is the stride of dst, R9 of base, R10 of a (R11 is three times
// that), R12 of a's columns and R13 of b; DX counts rows, and CX depth.
#define PANEL(tile, step, row, rowStep, done, LOAD, STORE, ROW, r0, r1, r2, r3, r4, r5, r6, r7, b0, b1) \
	MOVQ panel_dst(R14), DI; \
	MOVQ panel_base(R14), R15; \
	MOVQ panel_a(R14), SI; \
	MOVQ panel_dstRow(R14), R8; \
	MOVQ panel_baseRow(R14), R9; \
	MOVQ panel_aRow(R14), R10; \
	LEAQ (R10)(R10*2), R11; \
	MOVQ panel_aCol(R14), R12; \
	MOVQ panel_bRow(R14), R13; \
	MOVQ panel_rows(R14), DX; \
tile: \
	CMPQ DX, $4; \
	JLT  row; \
	LOAD((R15), r0, r1); \
	LOAD((R15)(R9*1), r2, r3); \
	LEAQ (R15)(R9*2), R15; \
	LOAD((R15), r4, r5); \
	LOAD((R15)(R9*1), r6, r7); \
	LEAQ (R15)(R9*2), R15; \
	START; \
	PCALIGN $64; \
step: \
	LOAD((BX), b0, b1); \
	ROW((AX), r0, r1); \
	ROW((AX)(R10*1), r2, r3); \
	ROW((AX)(R10*2), r4, r5); \
	ROW((AX)(R11*1), r6, r7); \
	NEXT(step); \
	STORE((DI), r0, r1); \
	STORE((DI)(R8*1), r2, r3); \
	LEAQ (DI)(R8*2), DI; \
	STORE((DI), r4, r5); \
	STORE((DI)(R8*1), r6, r7); \
	LEAQ (DI)(R8*2), DI; \
	LEAQ (SI)(R10*4), SI; \
	SUBQ $4, DX; \
	JMP  tile; \
row: \
	DECQ DX; \
	JLT  done; \
	LOAD((R15), r0, r1); \
	START; \
rowStep: \
	LOAD((BX), b0, b1); \
	ROW((AX), r0, r1); \
	NEXT(rowStep); \
	STORE((DI), r0, r1); \
	ADDQ R8, DI; \
	ADDQ R9, R15; \
	ADDQ R10, SI; \
	JMP  row; \
done: \
	VZEROUPPER; \
	RET

#define START MOVQ SI, AX; MOVQ panel_b(R14), BX; MOVQ panel_depth(R14), CX
#define NEXT(step) ADDQ R12, AX; ADDQ R13, BX; DECQ CX; JNZ step

#define LOADY(at, lo, hi) VMOVUPS at, lo; VMOVUPS 32 at, hi
#define STOREY(at, lo, hi) VMOVUPS lo, at; VMOVUPS hi, 32 at
#define LOADSOMEY(at, lo, hi) VMASKMOVPS at, Y14, lo; VMASKMOVPS 32 at, Y15, hi
#define STORESOMEY(at, lo, hi) VMASKMOVPS lo, Y14, at; VMASKMOVPS hi, Y15, 32 at
#define ROWY(at, lo, hi) VBROADCASTSS at, Y10; VFMADD231PS Y8, Y10, lo; VFMADD231PS Y9, Y10, hi

// func panelAVX2(p *panel)
TEXT ·panelAVX2(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), R14
	MOVQ panel_cols(R14), CX
	CMPQ CX, $16
	JLT  some
	PANEL(tile, step, row, rowStep, done, LOADY, STOREY, ROWY, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9)

some:
	LEAQ ·masks+64(SB), AX
	NEGQ CX
	LOADY((AX)(CX*4), Y14, Y15)
	PANEL(tile2, step2, row2, rowStep2, done2, LOADSOMEY, STORESOMEY, ROWY, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9)

#define LOADZ(at, lo, hi) VMOVUPS at, lo; VMOVUPS.Z 64 at, K1, hi
#define STOREZ(at, lo, hi) VMOVUPS lo, at; VMOVUPS hi, K1, 64 at
#define ROWZ(at, lo, hi) VBROADCASTSS at, Z10; VFMADD231PS Z8, Z10, lo; VFMADD231PS Z9, Z10, hi
#define LOADHALFZ(at, lo, hi) VMOVUPS.Z at, K1, lo
#define STOREHALFZ(at, lo, hi) VMOVUPS lo, K1, at
#define ROWHALFZ(at, lo, hi) VFMADD231PS.BCST at, Z8, lo

// func panelAVX512(p *panel)
TEXT ·panelAVX512(SB), NOSPLIT, $0-8
	MOVQ  p+0(FP), R14
	MOVQ  panel_cols(R14), CX
	MOVQ  $1, AX
	SHLQ  CX, AX
	DECQ  AX
	CMPQ  CX, $16
	JLE   half
	SHRQ  $16, AX
	KMOVW AX, K1
	PANEL(tile, step, row, rowStep, done, LOADZ, STOREZ, ROWZ, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9)

half:
	KMOVW AX, K1
	PANEL(tile2, step2, row2, rowStep2, done2, LOADHALFZ, STOREHALFZ, ROWHALFZ, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9)
