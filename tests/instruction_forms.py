"""Lists the forms of the instructions of x86-64-v2, and some of AVX2.

Braces hold alternatives, inside which a semicolon stands for a comma. A bar parts two instructions.
R and S are two integer registers of one size, X and Y are SSE registers, P and Q are MMX registers,
M is memory, and I is a byte.
"""

SIZED = """
{add,adc,sub,sbb,and,or,xor,cmp,test,mov} {R,$-77} , {S,M}
{add,adc,sub,sbb,and,or,xor,cmp,mov,xchg} M, R
{xor,sub,sbb,mov,xchg,xadd,cmpxchg} R, R
{xchg,xadd,cmpxchg} R, {S,M}
lock {add,adc,sub,sbb,and,or,xor,xadd,cmpxchg} R, M
{inc,dec,neg,not,mul,imul,div,idiv,shl,shr,sar,rol,ror,rcl,rcr} {R,M}
lock {inc,dec,neg,not} M
{shl,shr,sar,rol,ror,rcl,rcr} {$0,$1,$5,$9,%cl} , {R,M}
"""
WIDE = """
{cmovo,cmovb,cmovz,cmovbe,cmovs,cmovp,cmovl,cmovg,imul,bsf,bsr,popcnt} {S,M} , R
{bsf,bsr} R, R
{bt,bts,btr,btc} R, {R,S}
{bt,bts,btr,btc} {$9,$77} , {R,M}
{shld,shrd} {$0,$1,$7} , R, {S,M}
imul $-300, {S,M} , R
lea {8(%rax),-8(%rax;%rbx;4),memory(%rip)} , R
"""
# These take SSE or MMX registers, and the next only SSE registers.
PACKED = """
padd{b,w,d,q,sb,sw,usb,usw} psub{b,w,d,q,sb,sw,usb,usw} p{and,andn,or,xor} pcmp{eq,gt}{b,w,d}
p{min,max}{ub,sw} pavg{b,w} pmul{lw,hw,huw,udq,hrsw} pmadd{wd,ubsw} psadbw pshufb
punpck{l,h}{bw,wd,dq} pack{sswb,ssdw,uswb} ps{ll,rl}{w,d,q} psra{w,d} pabs{b,w,d} psign{b,w,d}
ph{add,sub}{w,d,sw}
"""
BINARY = """
mov{aps,apd,ups,upd,dqa,dqu,ss,sd,q,ddup,shdup,sldup} punpck{l,h}qdq packusdw pcmp{eq,gt}q
p{min,max}{sb,sd,uw,ud} pmul{dq,ld} phminposuw ptest pmov{s,z}x{bw,bd,bq,wd,wq,dq} pblendvb
blendvp{s,d} {and,andn,or,xor,unpckl,unpckh,hadd,hsub,addsub}p{s,d} {,u}comis{s,d}
{add,sub,mul,div,sqrt,min,max}{ss,sd,ps,pd} cvt{dq2ps,dq2pd,ps2pd,pd2ps,ss2sd,sd2ss}
cvt{,t}{ps,pd}2dq cmp{eq,lt,le,unord,neq,nlt,nle,ord}{ss,sd,ps,pd}
"""
VECTOR = (
    "".join(f"{name} {{Y,M}} , X\n" for name in (PACKED + BINARY).split())
    + """\
{pxor,xorps,psubb,psubq,pcmpgtw,pcmpgtq,pcmpeqd,movaps,movq,pshufb,punpcklbw,haddps} X, X
mov{aps,apd,ups,upd,dqa,dqu,ss,sd,q,d,hps,hpd,lps,lpd,ntdq,ntps,ntpd} X, M
{movhps,movhpd,movlps,movlpd,movd,lddqu,movntdqa} M, X
{movhlps,movlhps} Y, X
{pshufd,pshuflw,pshufhw,shufps,shufpd,palignr,pblendw,blendps,blendpd,insertps} I, {Y,M} , X
{roundss,roundsd,roundps,roundpd,dpps,dppd,mpsadbw,pcmpistri,pcmpistrm} I, {Y,M} , X
{nop,and $15; %eax | and $15; %edx} | {pcmpestri,pcmpestrm} I, {Y,M} , X
{psllw,pslld,psllq,psrlw,psrld,psrlq,psraw,psrad,pslldq,psrldq} {$3,I} , X
{movd,cvtsi2sd,cvtsi2ss} {%eax,%rbx,%rsp} , X
cvtsi2s{s,d}{l,q} M, X
{movd,pmovmskb,movmskps,movmskpd} X, {%eax,%r8}
cvt{,t}s{s,d}2si {X,M} , {%ecx,%rbx}
pinsr{b,w,d} I, {%ebx,M} , X
pinsrq I, {%r8,M} , X
{pextrb,pextrw,pextrd,extractps} I, X, {%ecx,M}
pextrq I, X, {%r8,M}
maskmovdqu Y, X
stmxcsr M
"""
)
# Processors may differ in the last bits of these.
APPROXIMATE = """
{rcp,rsqrt}{ss,ps} {Y,M} , X
{fsin,fcos,fsincos,fptan,fpatan,fyl2x}
fldl2e | fld1 | fsubp | {f2xm1,fyl2xp1}
"""
MMX = (
    "".join(f"{name} {{Q,M}} , P\n" for name in PACKED.split())
    + """\
{pshufw,palignr} I, {Q,M} , P
{psllw,psrld,psllq,psraw} $3, P
{pxor,pcmpeqb} P, P
movq {Q,M,%rax} , P
{movq,movd,movntq} P, M
{movd,pmovmskb} P, %ecx
pinsrw I, %ebx, P | pextrw I, Q, %ecx
{movq2dq,cvtpi2ps,cvtpi2pd} P, X
{movdq2q,cvtps2pi,cvttps2pi,cvtpd2pi,cvttpd2pi} X, P
paddb P, Q | maskmovq P, Q
paddb P, Q | emms
"""
)
X87 = """
f{add,sub,subr,mul,div,divr}{s M,l M, %st(2); %st, %st; %st(2),p}
fi{add,sub,subr,mul,div,divr,com,comp,ld,st,stp,sttp}{s,l} M
{flds,fldl,fldt,fildq,fsts,fstl,fstps,fstpl,fstpt,fistpq,fisttpq,fbstp,fcoms,fcompl} M
{fld,fst,fstp,fxch,ffree,fcom,fcomp,fucom,fucomp,fcomi,fcomip,fucomi,fucomip} %st(2)
fcmov{b,e,be,u,nb,ne,nbe,nu} %st(1), %st
{fld1,fldz,fldpi,fldl2e,fldl2t,fldlg2,fldln2,fchs,fabs,fsqrt,frndint,fscale,fxtract,fprem,fprem1}
{fcompp,fucompp,ftst,fxam,fincstp,fdecstp,fnop,fwait,fninit,fnclex,fnstsw %ax,fnstsw M,fnstcw M}
movl $0x1234, (%rdi) | movl $0, 4(%rdi) | movw $0, 8(%rdi) | fbld (%rdi)
movw $0xE7F, (%rdi) | fldcw (%rdi) | fdivp
fnstenv image | fninit | fldenv image
fnsave image | fldz | frstor image
fxsave{,64} image | fninit | pxor X, X | fxrstor image
fxsave image | mov image, %eax | mov image + 4, %bl | mov image + 48, %rcx | mov image + 176, %rdx
"""
# With an exception that is not masked.
TRAPPING = """
movl $0x1D80, (%rdi) | ldmxcsr (%rdi) | mov $1, %eax | cvtsi2sd %eax, %xmm0 | divsd zero, %xmm0
movw $0x37B, (%rdi) | fldcw (%rdi) | fld1 | fdivl zero | fnstsw %ax | {fwait,fld1}
"""
AVX2 = """
v{paddb,pshufb,pcmpeqd,pmulld,punpcklbw,addps,divpd,psllvd,permd} {%ymm1,M} , %ymm9, %ymm0
{vfmadd231ps,vfnmsub132sd,vpxor,vpminub} {%xmm1,M} , %xmm9, %xmm0
{vpbroadcastb,vbroadcastss,vpmovzxbw,vcvtph2ps} {%xmm1,M} , %ymm0
vinserti128 $1, %xmm1, %ymm9, %ymm0 | vpermq I, %ymm0, %ymm1 | vextracti128 $1, %ymm1, %xmm9
vmovdqu {%ymm1; M,M; %ymm1}
{andn,pdep,pext,mulx} {%rbx,M} , %rcx, %rax
{shlx,sarx,bzhi} %rbx, {%rcx,M} , %rax
{tzcnt,blsr} {%rbx,M} , %rax
movbe {M; %eax,%rbx; M}
"""
OTHER = """
{movzb,movsb}{w} {%bl,%ah,M} , %cx
{movzb,movsb}{l} {%bl,%ah,%cl,M} , %ecx
{movzw,movsw}{q} {%bx,%cx,M} , %rcx
movslq {%ebx,M} , %rax
{seto,setb,setz,seta,sets,setnp,setge,setle} {%al,%bh,M}
{jo,jb,jnz,jbe,js,jp,jl,jg,jrcxz,loop} 1f | not %rax | 1:
{cmp,test,sub} %ebx, %eax | {jb,jle} 1f | not %rdx | 1:
{bswap %eax,bswap %rbx,bswap %r8,cbtw,cltq,cwtl,cqto,cltd,cwtd,lahf,sahf,clc,stc,cmc}
{xchg %rax; %r8,xchg %eax; %r8d,lzcnt %ebx; %eax,lzcntq M; %r8,popcnt %rsp; %rax}
{crc32b %bl,crc32b %ah,crc32w %bx,crc32l %esp,crc32b M,crc32w M,crc32l M} , %ecx
{crc32q %rbx,crc32q M,crc32b %r8b} , %rax
mov $1, %cl | {shl,shr,sar,rol,ror,rcl,rcr} %cl, %eax | seto %bl | cmp %eax, %eax
{shld,shrd} %cl, {%eax; %ebx,%rax; %rbx,%eax; M,%rax; M}
and $15, %cl | {shld,shrd} %cl, %ax, {%bx,M}
and $15, %eax | mov %rdi, %rbx | xlat
movnti {%eax,%rbx} , M
{nop,nopl (%rax),pause,mfence,lfence,sfence,endbr64}
{prefetcht0,prefetchnta,clflush} (%rdi)
{clflush (%rdi),movnti %eax; (%rdi)} | {lock incl,incl} 8(%rdi)
and $127, %ebx | {bt,btr,lock bts} %rbx, (%rdi)
or $-128, %rbx | {bt,btc,lock bts} {%bx,%ebx,%rbx} , (%rsi)
{,lock} cmpxchg8b M
mov (%rdi), %eax | mov 4(%rdi), %edx | lock cmpxchg8b M
{,lock} cmpxchg16b M
mov (%rdi), %rax | mov 8(%rdi), %rdx | {,lock} cmpxchg16b (%rdi)
xor %edx, %edx | or $1, %rbx | {div %rbx,div %ebx,div %bx}
cqto | or $3, %rbx | btr $63, %rbx | idiv %rbx
cltd | orl $3, M | btrl $31, M | idivl M
and $127, %eax | or $3, %bl | div %bl
{pushq %rax,pushq $-5,pushq M,push %rsp} | {popq %rbx,popq M}
pushfq | pop %rbx | and $0x8D5, %ebx
pushw %ax | {popw %bx,popw M}
push %rax | push %rbx | push %rcx | popq 8(%rsp) | pop %rbx | pop %rax
push %rax | push %rbx | popq (%rsp) | pop %rcx
push %rax | popq memory(%rip)
push %rsp | pop %rsp
push %rax | push %rbx | add %rsp, %rcx | add $8, %rsp | pop %rdx
push %rbp | mov %rsp, %rbp | push %rax | leave
enter $24, $0 | mov %rsp, %rax | leave
{call 1f,lea 1f(%rip); %rax | call *%rax,movq $1f; M | call *M} | jmp 2f | 1: ret | 2:
push %rax | call 1f | jmp 2f | 1: ret $8 | 2:
{cld,std} | {lodsw,stosb,scasl,movsq,cmpsb} | cld | mov $memory, %edi | lea 16(%rdi), %rsi
mov $3, %ecx | {rep lodsb,repe cmpsb} | mov $memory, %edi | lea 16(%rdi), %rsi
"""
PRIVILEGED = """
{cli,sti} | pushfq | {cli,sti} | pushfq | pop %rax | popfq | pushfq | pop %rbx | cli
mov %cs, %eax | mov %cr2, %rbx
"""
EVENTS = """
{sti,sti | cli,pushq $0x202 | popfq} | int3 | cli
xor %ebx, %ebx | div %ebx
call hide | {pushq (%rsi) | pop %rax,or (%rsi); %eax,movzbl (%rsi); %eax}
"""
