#include "textflag.h"

TEXT ·unmarkedByEights(SB), NOSPLIT, $0-56
	MOVQ         xs+0(FP), SI
	MOVQ         ys+8(FP), DI
	MOVQ         marks+16(FP), DX
	MOVQ         n+24(FP), CX
	VBROADCASTSS x+32(FP), Y0
	VBROADCASTSS y+36(FP), Y1
	VBROADCASTSS limit+40(FP), Y2
	VBROADCASTSS seen+44(FP), Y3
	XORQ         AX, AX

	// From the last eight to the first, which so end up in the lowest bits.
	DECQ CX
	ANDQ $-8, CX

next:
	VSUBPS    (SI)(CX*4), Y0, Y4
	VSUBPS    (DI)(CX*4), Y1, Y5
	VMULPS    Y4, Y4, Y4
	VMULPS    Y5, Y5, Y5
	VADDPS    Y5, Y4, Y4
	VCMPPS    $2, Y2, Y4, Y4      // at most limit
	VPCMPEQD  (DX)(CX*4), Y3, Y5
	VANDNPS   Y4, Y5, Y4
	VMOVMSKPS Y4, BX
	SHLQ      $8, AX
	ORQ       BX, AX
	SUBQ      $8, CX
	JGE       next

	VZEROUPPER
	MOVQ AX, ret+48(FP)
	RET
