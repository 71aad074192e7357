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

// PANEL loads a panel: DI is dst, SI is a, R8 and R9 are one and three rows of dst, R10 and R11 the same of a,
// R12 is a column of a, R13 a row of b, and DX counts tiles.
#define PANEL \
	MOVQ panel_dst(R14), DI; \
	MOVQ panel_a(R14), SI; \
	MOVQ panel_dstRow(R14), R8; \
	LEAQ (R8)(R8*2), R9; \
	MOVQ panel_aRow(R14), R10; \
	LEAQ (R10)(R10*2), R11; \
	MOVQ panel_aCol(R14), R12; \
	MOVQ panel_bRow(R14), R13; \
	MOVQ panel_tiles(R14), DX

// TILES is the loop over a panel, given how to LOAD and STORE two registers and to multiply a ROW. A tile of dst
// stays in registers 0 to 7 while AX walks along four rows of a, and BX down b.
#define TILES(tile, step, LOAD, STORE, ROW, r0, r1, r2, r3, r4, r5, r6, r7, b0, b1) \
tile: \
	LOAD((DI), r0, r1); \
	LOAD((DI)(R8*1), r2, r3); \
	LOAD((DI)(R8*2), r4, r5); \
	LOAD((DI)(R9*1), r6, r7); \
	MOVQ SI, AX; \
	MOVQ panel_b(R14), BX; \
	MOVQ panel_depth(R14), CX; \
step: \
	LOAD((BX), b0, b1); \
	ROW((AX), r0, r1); \
	ROW((AX)(R10*1), r2, r3); \
	ROW((AX)(R10*2), r4, r5); \
	ROW((AX)(R11*1), r6, r7); \
	ADDQ R12, AX; \
	ADDQ R13, BX; \
	DECQ CX; \
	JNZ  step; \
	STORE((DI), r0, r1); \
	STORE((DI)(R8*1), r2, r3); \
	STORE((DI)(R8*2), r4, r5); \
	STORE((DI)(R9*1), r6, r7); \
	LEAQ (DI)(R8*4), DI; \
	LEAQ (SI)(R10*4), SI; \
	DECQ DX; \
	JNZ  tile; \
	VZEROUPPER; \
	RET

#define LOAD16(at, lo, hi) VMOVUPS at, lo; VMOVUPS 32 at, hi
#define STORE16(at, lo, hi) VMOVUPS lo, at; VMOVUPS hi, 32 at
#define LOADSOME(at, lo, hi) VMASKMOVPS at, Y14, lo; VMASKMOVPS 32 at, Y15, hi
#define STORESOME(at, lo, hi) VMASKMOVPS lo, Y14, at; VMASKMOVPS hi, Y15, 32 at
#define ROW16(at, lo, hi) VBROADCASTSS at, Y10; VFMADD231PS Y8, Y10, lo; VFMADD231PS Y9, Y10, hi

// func panelAVX2(p *panel)
TEXT ·panelAVX2(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), R14
	PANEL
	MOVQ panel_cols(R14), CX
	CMPQ CX, $16
	JLT  narrow
	TILES(tile, step, LOAD16, STORE16, ROW16, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9)

narrow:
	LEAQ ·masks+64(SB), AX
	NEGQ CX
	LOAD16((AX)(CX*4), Y14, Y15)
	TILES(narrowTile, narrowStep, LOADSOME, STORESOME, ROW16, Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9)

// EDGES sets up a loop over edges from the matrices in R8 and R9: R14 is the bytes in a row, DX those of them that
// fill whole registers, and BX the edge.
#define EDGES \
	MOVQ Matrix_Cols(R8), R14; \
	SHLQ $2, R14; \
	MOVQ R14, DX; \
	ANDQ $-32, DX; \
	XORQ BX, BX

// ROWAT points row at the row of the matrix that the index of edge BX names.
#define ROWAT(matrix, index, row) \
	MOVLQSX (index)(BX*4), row; \
	CMPQ    row, Matrix_Rows(matrix); \
	JCC     done; \
	IMULQ   R14, row; \
	ADDQ    Matrix_Data(matrix), row

// func scatterAddAVX2(a *Matrix, i []int32, b *Matrix, j []int32, edge []float32) bool
TEXT ·scatterAddAVX2(SB), NOSPLIT, $0-89
	MOVQ a+0(FP), R8
	MOVQ i_base+8(FP), R10
	MOVQ b+32(FP), R9
	MOVQ j_base+40(FP), R11
	MOVQ edge_base+64(FP), R12
	MOVQ edge_len+72(FP), R13
	EDGES

edge:
	CMPQ         BX, R13
	JEQ          done
	ROWAT(R8, R10, DI)
	ROWAT(R9, R11, SI)
	VBROADCASTSS (R12)(BX*4), Y0
	INCQ         BX
	XORQ         AX, AX
	TESTQ        DX, DX
	JZ           scalar

vector:
	VMOVUPS     (DI)(AX*1), Y1
	VFMADD231PS (SI)(AX*1), Y0, Y1
	VMOVUPS     Y1, (DI)(AX*1)
	ADDQ        $32, AX
	CMPQ        AX, DX
	JLT         vector

scalar:
	CMPQ        AX, R14
	JEQ         edge
	VMOVSS      (DI)(AX*1), X1
	VFMADD231SS (SI)(AX*1), X0, X1
	VMOVSS      X1, (DI)(AX*1)
	ADDQ        $4, AX
	JMP         scalar

done:
	CMPQ  BX, R13
	SETEQ ret+88(FP)
	VZEROUPPER
	RET

// func gatherDotAVX2(a *Matrix, i []int32, b *Matrix, j []int32, edge []float32) bool
TEXT ·gatherDotAVX2(SB), NOSPLIT, $0-89
	MOVQ a+0(FP), R8
	MOVQ i_base+8(FP), R10
	MOVQ b+32(FP), R9
	MOVQ j_base+40(FP), R11
	MOVQ edge_base+64(FP), R12
	MOVQ edge_len+72(FP), R13
	EDGES

edge:
	CMPQ   BX, R13
	JEQ    done
	ROWAT(R8, R10, DI)
	ROWAT(R9, R11, SI)
	VXORPS Y0, Y0, Y0
	XORQ   AX, AX
	TESTQ  DX, DX
	JZ     scalar

vector:
	VMOVUPS      (DI)(AX*1), Y1
	VFMADD231PS  (SI)(AX*1), Y1, Y0
	ADDQ         $32, AX
	CMPQ         AX, DX
	JLT          vector
	VEXTRACTF128 $1, Y0, X1
	VADDPS       X1, X0, X0
	VMOVHLPS     X0, X0, X1
	VADDPS       X1, X0, X0
	VMOVSHDUP    X0, X1
	VADDSS       X1, X0, X0

scalar:
	CMPQ        AX, R14
	JEQ         store
	VMOVSS      (DI)(AX*1), X1
	VFMADD231SS (SI)(AX*1), X1, X0
	ADDQ        $4, AX
	JMP         scalar

store:
	VMOVSS X0, (R12)(BX*4)
	INCQ   BX
	JMP    edge

done:
	CMPQ  BX, R13
	SETEQ ret+88(FP)
	VZEROUPPER
	RET
