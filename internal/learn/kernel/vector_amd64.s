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

#define CONSTANTS(c0, c1, c2, c3, c4, c5, c6, c7, c8, c9) \
	VBROADCASTSS exp<>+0(SB), c0; \
	VBROADCASTSS exp<>+4(SB), c1; \
	VBROADCASTSS exp<>+8(SB), c2; \
	VBROADCASTSS exp<>+12(SB), c3; \
	VBROADCASTSS exp<>+16(SB), c4; \
	VBROADCASTSS exp<>+20(SB), c5; \
	VBROADCASTSS exp<>+24(SB), c6; \
	VBROADCASTSS exp<>+28(SB), c7; \
	VBROADCASTSS exp<>+32(SB), c8; \
	VBROADCASTSS exp<>+36(SB), c9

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
	CONSTANTS(Y6, Y7, Y8, Y9, Y10, Y11, Y12, Y13, Y14, Y15); \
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

// FOUR applies a few instructions of LOGISTIC to four registers, whose long chains of dependence then overlap.
#define FOUR(STEP, c) STEP(c, Z0, Z4, Z8); STEP(c, Z1, Z5, Z9); STEP(c, Z2, Z6, Z10); STEP(c, Z3, Z7, Z11)
#define CLAMP(c, x, n, p) VMULPS c, x, x; VMINPS x, Z16, x; VMAXPS x, Z17, x
#define ROUND(c, x, n, p) VMULPS c, x, n; VCVTPS2DQ n, n; VCVTDQ2PS n, p
#define REDUCE(c, x, n, p) VFNMADD231PS c, p, x; VMOVAPS Z20, p
#define HORNER(c, x, n, p) VFMADD213PS c, x, p
#define SCALE(c, x, n, p) VPSLLD $23, n, n; VPADDD n, p, x; VADDPS c, x, x
#define DIVIDE(c, x, n, p) VDIVPS x, c, x; VADDPS Z15, x, x

// func logisticAVX512(x []float32, scale, shift float32)
TEXT ·logisticAVX512(SB), NOSPLIT, $0-32
	MOVQ         x_base+0(FP), DI
	MOVQ         x_len+8(FP), CX
	VBROADCASTSS scale+24(FP), Z13
	VBROADCASTSS shift+28(FP), Z15
	VPXORD       Z14, Z14, Z14
	VSUBPS       Z13, Z14, Z14
	CONSTANTS(Z16, Z17, Z18, Z19, Z20, Z21, Z22, Z23, Z24, Z25)

loop:
	VMOVUPS (DI), Z0
	VMOVUPS 64(DI), Z1
	VMOVUPS 128(DI), Z2
	VMOVUPS 192(DI), Z3
	FOUR(CLAMP, Z14)
	FOUR(ROUND, Z18)
	FOUR(REDUCE, Z19)
	FOUR(HORNER, Z21)
	FOUR(HORNER, Z22)
	FOUR(HORNER, Z23)
	FOUR(HORNER, Z24)
	FOUR(HORNER, Z25)
	FOUR(HORNER, Z25)
	FOUR(SCALE, Z25)
	FOUR(DIVIDE, Z13)
	VMOVUPS Z0, (DI)
	VMOVUPS Z1, 64(DI)
	VMOVUPS Z2, 128(DI)
	VMOVUPS Z3, 192(DI)
	ADDQ    $256, DI
	SUBQ    $64, CX
	JNZ     loop
	VZEROUPPER
	RET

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
