#include "go_asm.h"
#include "textflag.h"

// SPOT points AX at the spot of entry CX+n, and marks its place.
#define SPOT(n) \
	MOVL (4*n)(SI)(CX*4), AX      \
	ANDL $(const_Watched-1), AX   \
	SHLQ $4, AX                   \
	MOVL Spot_Place(DI)(AX*1), BX \
	MOVL R8, (DX)(BX*4)

// PAIR loads the spots of entries CX+n and CX+n+4 into the halves of a register.
#define PAIR(n, low, both) \
	SPOT(n)                 \
	VMOVUPS (DI)(AX*1), low \
	SPOT((n+4))             \
	VINSERTF128 $1, (DI)(AX*1), both, both

TEXT ·readByEights(SB), NOSPLIT, $0-56
	MOVQ         r+0(FP), AX
	MOVQ         entries+8(FP), SI
	MOVQ         n+16(FP), CX
	MOVQ         spots+24(FP), DI
	MOVQ         marks+32(FP), DX
	VBROADCASTSS Review_x(AX), Y8
	VBROADCASTSS Review_y(AX), Y9
	VBROADCASTSS Review_rounding(AX), Y10
	VPBROADCASTD Review_now(AX), Y11
	VPBROADCASTD Review_elapsed(AX), Y12
	MOVL         Review_seen(AX), R8
	XORQ         R9, R9
	XORQ         R10, R10
	XORQ         R11, R11

	// From the last eight to the first, which may overlap those after them.
next:
	SUBQ    $8, CX
	CMOVQLT R11, CX
	PAIR(0, X0, Y0)
	PAIR(1, X1, Y1)
	PAIR(2, X2, Y2)
	PAIR(3, X3, Y3)
	VUNPCKLPS Y1, Y0, Y4
	VUNPCKLPS Y3, Y2, Y5
	VUNPCKHPS Y1, Y0, Y6
	VUNPCKHPS Y3, Y2, Y7
	VUNPCKLPD Y5, Y4, Y0 // X
	VUNPCKHPD Y5, Y4, Y1 // Y
	VUNPCKHPD Y7, Y6, Y2 // Sure above Changed

	VSUBPS    Y8, Y0, Y0
	VSUBPS    Y9, Y1, Y1
	VMULPS    Y0, Y0, Y0
	VMULPS    Y1, Y1, Y1
	VADDPS    Y1, Y0, Y0
	VPSRLD    $16, Y2, Y3
	VCVTDQ2PS Y3, Y3
	VSUBPS    Y10, Y3, Y3
	VMULPS    Y3, Y3, Y4
	VCMPPS    $2, Y0, Y4, Y4 // the sure distance is at most the real one,
	VORPS     Y3, Y4, Y4     // or negative
	VMOVMSKPS Y4, AX
	SHLQ      CX, AX
	ORQ       AX, R10

	VPSUBD    Y2, Y11, Y2
	VPSLLD    $16, Y2, Y2
	VPSRLD    $16, Y2, Y2
	VPCMPGTD  Y2, Y12, Y2 // the age is below elapsed
	VMOVDQU   (SI)(CX*4), Y3
	VPSLLD    $(31-const_IndexBits), Y3, Y4 // Watched
	VPSLLD    $(30-const_IndexBits), Y3, Y3 // Forced
	VPAND     Y4, Y2, Y2
	VPOR      Y3, Y2, Y2
	VMOVMSKPS Y2, AX
	SHLQ      CX, AX
	ORQ       AX, R9

	TESTQ CX, CX
	JNZ   next

	VZEROUPPER
	MOVQ R9, changed+40(FP)
	MOVQ R10, doubted+48(FP)
	RET
