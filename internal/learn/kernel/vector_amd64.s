//go:build !purego

#include "textflag.h"

DATA exp<>+0(SB)/4, $60.0                 // expLimit
DATA exp<>+4(SB)/4, $-60.0
DATA exp<>+8(SB)/4, $1.4426950408889634   // 1/ln 2
DATA exp<>+12(SB)/4, $0.6931471805599453  // ln 2
DATA exp<>+16(SB)/4, $0.001388888888888889 // 1/6!, and so on down
DATA exp<>+20(SB)/4, $0.008333333333333333
DATA exp<>+24(SB)/4, $0.041666666666666664
DATA exp<>+28(SB)/4, $0.16666666666666666
DATA exp<>+32(SB)/4, $0.5
DATA exp<>+36(SB)/4, $1.0
GLOBL exp<>(SB), RODATA|NOPTR, $40

#define EXPCONSTANTS \
	VBROADCASTSS exp<>+0(SB), Y6; \
	VBROADCASTSS exp<>+4(SB), Y7; \
	VBROADCASTSS exp<>+8(SB), Y8; \
	VBROADCASTSS exp<>+12(SB), Y9; \
	VBROADCASTSS exp<>+16(SB), Y10; \
	VBROADCASTSS exp<>+20(SB), Y11; \
	VBROADCASTSS exp<>+24(SB), Y12; \
	VBROADCASTSS exp<>+28(SB), Y13; \
	VBROADCASTSS exp<>+32(SB), Y14; \
	VBROADCASTSS exp<>+36(SB), Y15

// EXP replaces Y0 with its exponential, as 2ⁿ·eʳ with |r| ≤ ln 2 / 2 and a Taylor series for eʳ. NaN stays NaN.
#define EXP \
	VMINPS       Y0, Y6, Y0; \
	VMAXPS       Y0, Y7, Y0; \
	VMULPS       Y8, Y0, Y1; \
	VCVTPS2DQ    Y1, Y1; \
	VCVTDQ2PS    Y1, Y2; \
	VFNMADD231PS Y9, Y2, Y0; \
	VMOVAPS      Y10, Y2; \
	VFMADD213PS  Y11, Y0, Y2; \
	VFMADD213PS  Y12, Y0, Y2; \
	VFMADD213PS  Y13, Y0, Y2; \
	VFMADD213PS  Y14, Y0, Y2; \
	VFMADD213PS  Y15, Y0, Y2; \
	VFMADD213PS  Y15, Y0, Y2; \
	VPSLLD       $23, Y1, Y1; \
	VPADDD       Y1, Y2, Y0

// LOGISTIC replaces Y0 with Y3/(1 + exp(Y4·Y0)) + Y5.
#define LOGISTIC \
	VMULPS Y4, Y0, Y0; \
	EXP; \
	VADDPS Y15, Y0, Y0; \
	VDIVPS Y0, Y3, Y0; \
	VADDPS Y5, Y0, Y0

// MAP applies F to the CX numbers at DI. The last few go through the same instructions, one by one.
#define MAP(F) \
	EXPCONSTANTS; \
vector: \
	CMPQ    CX, $8; \
	JLT     scalar; \
	VMOVUPS (DI), Y0; \
	F; \
	VMOVUPS Y0, (DI); \
	ADDQ    $32, DI; \
	SUBQ    $8, CX; \
	JMP     vector; \
scalar: \
	DECQ    CX; \
	JLT     done; \
	VMOVSS  (DI)(CX*4), X0; \
	F; \
	VMOVSS  X0, (DI)(CX*4); \
	JMP     scalar; \
done: \
	VZEROUPPER; \
	RET

// func expAVX2(x []float32)
TEXT ·expAVX2(SB), NOSPLIT, $0-24
	MOVQ x_base+0(FP), DI
	MOVQ x_len+8(FP), CX
	MAP(EXP)

// func logisticAVX2(x []float32, scale, shift float32)
TEXT ·logisticAVX2(SB), NOSPLIT, $0-32
	MOVQ         x_base+0(FP), DI
	MOVQ         x_len+8(FP), CX
	VBROADCASTSS scale+24(FP), Y3
	VBROADCASTSS shift+28(FP), Y5
	VXORPS       Y4, Y4, Y4
	VSUBPS       Y3, Y4, Y4
	MAP(LOGISTIC)

// func gateAVX2(dst, by []float32)
TEXT ·gateAVX2(SB), NOSPLIT, $0-48
	MOVQ   dst_base+0(FP), DI
	MOVQ   dst_len+8(FP), CX
	MOVQ   by_base+24(FP), SI
	VXORPS Y0, Y0, Y0
	XORQ   AX, AX

loop:
	VCMPPS  $0x19, (SI)(AX*4), Y0, Y1 // not 0 ≥ by
	VANDPS  (DI)(AX*4), Y1, Y1
	VMOVUPS Y1, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, CX
	JLT     loop
	VZEROUPPER
	RET

// func productAddAVX2(dst, a, b []float32)
TEXT ·productAddAVX2(SB), NOSPLIT, $0-72
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ a_base+24(FP), SI
	MOVQ b_base+48(FP), DX
	XORQ AX, AX

loop:
	VMOVUPS (SI)(AX*4), Y0
	VMULPS  (DX)(AX*4), Y0, Y0
	VADDPS  (DI)(AX*4), Y0, Y0
	VMOVUPS Y0, (DI)(AX*4)
	ADDQ    $8, AX
	CMPQ    AX, CX
	JLT     loop
	VZEROUPPER
	RET
