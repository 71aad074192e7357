//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// EDGES sets up a loop over edges from the arguments that both functions take. R14 is the bytes in a row, DX those
// of them that fill whole registers, and BX the edge.
#define EDGES \
	MOVQ a+0(FP), R8; \
	MOVQ i_base+8(FP), R10; \
	MOVQ b+32(FP), R9; \
	MOVQ j_base+40(FP), R11; \
	MOVQ edge_base+64(FP), R12; \
	MOVQ edge_len+72(FP), R13; \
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
	EDGES

	// CX is the bytes of a row that AVX-512 takes.
	MOVBQZX ·useAVX512(SB), CX
	IMULQ   R14, CX
	ANDQ    $-64, CX

edge:
	CMPQ         BX, R13
	JEQ          done
	ROWAT(R8, R10, DI)
	ROWAT(R9, R11, SI)
	VBROADCASTSS (R12)(BX*4), Y0
	INCQ         BX
	XORQ         AX, AX
	TESTQ        CX, CX
	JZ           narrow
	VBROADCASTSS X0, Z0

wide:
	VMOVUPS     (DI)(AX*1), Z1
	VFMADD231PS (SI)(AX*1), Z0, Z1
	VMOVUPS     Z1, (DI)(AX*1)
	ADDQ        $64, AX
	CMPQ        AX, CX
	JLT         wide

narrow:
	CMPQ AX, DX
	JEQ  scalar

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
