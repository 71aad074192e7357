//go:build !purego

#include "textflag.h"

// EXP replaces Y0 with 2 to the power Y0·Y4, as 2ⁿ·2ʳ for the nearest integer n. NaN stays NaN.
#define EXP \
	VMULPS      Y4, Y0, Y0; \
	VMINPS      Y0, Y8, Y0; \
	VMAXPS      Y0, Y9, Y0; \
	VROUNDPS    $8, Y0, Y1; \
	VSUBPS      Y1, Y0, Y0; \
	VMOVAPS     Y10, Y2; \
	VFMADD213PS Y11, Y0, Y2; \
	VFMADD213PS Y12, Y0, Y2; \
	VFMADD213PS Y13, Y0, Y2; \
	VFMADD213PS Y14, Y0, Y2; \
	VFMADD213PS Y15, Y0, Y2; \
	VCVTPS2DQ   Y1, Y1; \
	VPSLLD      $23, Y1, Y1; \
	VPADDD      Y1, Y2, Y0

// LOGISTIC replaces Y0 with Y3/(1 + EXP) + Y5.
#define LOGISTIC \
	EXP; \
	VADDPS Y15, Y0, Y0; \
	VDIVPS Y0, Y3, Y0; \
	VADDPS Y5, Y0, Y0

// MAP applies F to the CX numbers at DI. The last few go through the same instructions, one by one.
#define MAP(F) \
	VBROADCASTSS ·expTable+0(SB), Y8; \
	VBROADCASTSS ·expTable+4(SB), Y9; \
	VBROADCASTSS ·expTable+12(SB), Y10; \
	VBROADCASTSS ·expTable+16(SB), Y11; \
	VBROADCASTSS ·expTable+20(SB), Y12; \
	VBROADCASTSS ·expTable+24(SB), Y13; \
	VBROADCASTSS ·expTable+28(SB), Y14; \
	VBROADCASTSS ·expTable+32(SB), Y15; \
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
	VBROADCASTSS ·expTable+8(SB), Y4
	MAP(EXP)

// func logisticAVX2(x []float32, scale, shift float32)
TEXT ·logisticAVX2(SB), NOSPLIT, $0-32
	MOVQ         x_base+0(FP), DI
	MOVQ         x_len+8(FP), CX
	VBROADCASTSS scale+24(FP), Y3
	VBROADCASTSS shift+28(FP), Y5
	VXORPS       Y4, Y4, Y4
	VBROADCASTSS ·expTable+8(SB), Y0
	VFNMADD231PS Y3, Y0, Y4 // -scale·log₂e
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
