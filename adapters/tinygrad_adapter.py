"""Puts tinygrad's AMD encoder and decoder under test: see docs/subjects.md.

tinygrad has no assembly syntax, so this maps operands to the fields of its instruction objects.
Opcodes, register names and sizes, field places and constants are all left to tinygrad. Whatever
the mapping does not cover is answered as unsupported, so that it is never taken for a fault.
"""

import importlib
import re
import sys
from collections.abc import Callable
from typing import Any

from tinygrad.renderer.amd import decode_inst, dsl

CHIPS = {
    "rdna3": ["gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151"],
    "rdna4": ["gfx1200", "gfx1201"],
    "cdna": ["gfx950"],
}

# The fields of each format that are operands, in the order of assembly.
OPERANDS = {
    "SOP1": ["sdst", "ssrc0"],
    "SOP2": ["sdst", "ssrc0", "ssrc1"],
    "SOPC": ["ssrc0", "ssrc1"],
    "SOPK": ["sdst", "simm16"],
    "SOPP": ["simm16"],
    "VOP1": ["vdst", "src0"],
    "VOP2": ["vdst", "src0", "vsrc1"],
    "VOPC": ["src0", "vsrc1"],
    "VOP3": ["vdst", "src0", "src1", "src2"],
    "VOP3SD": ["vdst", "sdst", "src0", "src1", "src2"],
    "DS": ["vdst", "addr", "data0", "data1"],
    "GLOBAL": ["vdst", "addr", "data", "saddr"],
    "VGLOBAL": ["vdst", "vaddr", "vsrc", "saddr"],
}

# Opcodes whose syntax is not a plain list of fields, or has register halves.
IRREGULAR = re.compile(
    r"[fiub]16|[fb][fp]8|[fb][fp][46]|_pk|permlane|bitop|fma[am]k|mad[am]k|setreg|sendmsg|gpr_idx"
    r"|barrier|endpgm|gws|ordered|global_(?!load|store)|addtid|_lds_|block|accvgpr|bvh"
    r"|^s_waitcnt$"
)

FLAGS = {"clmp": "clamp"} | {n: n for n in ["glc", "slc", "dlc", "sc0", "nt", "sc1", "gds"]}
OMOD = ["", "mul:2", "mul:4", "div:2"]
INLINE_FLOATS = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0"]
SPECIAL = "vcc vcc_lo vcc_hi exec exec_lo exec_hi m0 null src_scc src_vccz src_execz".split()
REGISTERS = re.compile(r"(s|v|ttmp)(?:(\d+)|\[(\d+):(\d+)\])")
INTEGER = re.compile(r"-?(0x[0-9a-f]+|[1-9]\d*|0)")
LITERAL = 255


class UnsupportedError(Exception):
    """The adapter has no mapping for the instruction."""


class InvalidError(Exception):
    """tinygrad refuses the instruction."""


def refusing(call: Callable[[], Any]) -> Any:
    """Runs tinygrad's code, which refuses an instruction by raising one of these."""
    try:
        return call()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidError(error) from error


def integer(token: str) -> int:
    if not INTEGER.fullmatch(token) or not -(2**31) <= int(token, 0) < 2**32:
        raise UnsupportedError("this operand")
    return int(token, 0)


def register(token: str) -> Any:
    if token.startswith("-"):
        return -register(token[1:])
    if token.startswith("|"):
        return abs(register(token.strip("|")))
    if token in SPECIAL:
        return getattr(dsl, token.removeprefix("src_").upper())
    if not (match := REGISTERS.fullmatch(token)):
        raise UnsupportedError("this operand")
    file, first = getattr(dsl, match[1]), int(match[2] or match[3])
    last = int(match[4] or first)
    return file[first] if first == last else file[first:last]


class Adapter:
    def __init__(self, arch: str) -> None:
        self.arch = arch
        self.helpers = importlib.import_module(f"tinygrad.runtime.autogen.amd.{arch}.ins")
        self.vcc = "vcc" if arch == "cdna" else "vcc_lo"
        self.off = dsl.src[127] if arch == "cdna" else dsl.OFF

    def operands(self, cls: Any, op: Any) -> list[str]:
        """The fields in the order of assembly, with `vcc` where that is implied."""
        kind = re.sub(r"(_SDST)?(_LIT)?$", "", cls.__name__, count=1)
        if kind not in OPERANDS:
            raise UnsupportedError(f"the format {kind}")
        name = op.name.lower()
        if IRREGULAR.search(name):
            raise UnsupportedError("16-bit operands and irregular syntax")
        # The table names some sources as their DPP form does.
        known = dsl.OPERANDS.get(op, {})
        fields = [field for field in OPERANDS[kind] if field in known or f"v{field}" in known]
        writes_only_exec = "cmpx" in name and self.arch != "cdna"
        if kind == "VOPC" and not writes_only_exec:
            fields.insert(0, "vcc")
        if kind == "VOP3" and writes_only_exec:
            fields = [field for field in fields if field != "vdst"]
        if kind == "VOP2" and "_co_" in name:
            fields.insert(1, "vcc")
        if kind == "VOP2" and re.search("cndmask|_ci_|addc|subb", name):
            fields.append("vcc")
        return fields

    def encode(self, text: str) -> str:
        mnemonic, _, rest = text.partition(" ")
        helper = getattr(self.helpers, mnemonic, None)
        if helper is None or not hasattr(helper, "func"):
            raise UnsupportedError("this mnemonic")
        cls, op = helper.func, helper.args[0]
        fields = self.operands(cls, op)
        tokens = rest.replace(",", " ").split()
        if len(tokens) < len(fields) or rest.count(",") != max(len(fields) - 1, 0):
            raise UnsupportedError("this list of operands")
        values: dict[str, Any] = {}
        if "cmpx" in mnemonic and "vdst" not in fields and hasattr(cls, "vdst"):
            values["vdst"] = dsl.EXEC_LO
        for field, token in zip(fields, tokens, strict=False):
            if field == "simm16" or INTEGER.fullmatch(token):
                values[field] = integer(token)
            elif token in INLINE_FLOATS:
                values[field] = float(token)
            elif field != "vcc":
                values[field] = self.off if token == "off" else register(token)
        for token in tokens[len(fields) :]:
            values |= self.modifier(cls, token)
        if unknown := [field for field in values if not hasattr(cls, field)]:
            raise UnsupportedError(f"the modifier {unknown[0]}")
        return str(refusing(lambda: helper(**values).to_bytes()).hex())

    def modifier(self, cls: Any, token: str) -> dict[str, int]:
        name, _, value = token.partition(":")
        if token in OMOD:
            return {"omod": OMOD.index(token)}
        if name == "offset" and hasattr(cls, "offset0"):
            return {"offset0": integer(value) & 255, "offset1": integer(value) >> 8}
        if name in ("offset", "offset0", "offset1"):
            return {"ioffset" if hasattr(cls, "ioffset") else name: integer(value)}
        if token not in FLAGS.values():
            raise UnsupportedError("this modifier")
        return {field: 1 for field, flag in FLAGS.items() if flag == token}

    def decode(self, digits: str) -> str:
        code = bytes.fromhex(digits)
        inst = refusing(lambda: decode_inst(code, self.arch))
        if inst.size() != len(code):
            raise InvalidError(f"it takes {inst.size()} bytes for a {type(inst).__name__}")
        fields = self.operands(type(inst), getattr(inst, "op", None))
        # Each field that is not a register must be printed, or be zero.
        numbers = {
            name: value
            for name, field in inst._fields
            if type(field) is dsl.BitField and name not in ("literal", "simm16")
            if (value := getattr(inst, name))
        }
        neg, absolute = numbers.pop("neg", 0), numbers.pop("abs", 0)
        tokens = []
        for field in fields:
            token = self.operand(inst, field)
            bit = 1 << int(field[3]) if field.startswith("src") else 0
            token = f"|{token}|" if absolute & bit else token
            tokens.append(f"neg({token})" if neg & bit else token)
        modifiers = self.offsets(inst, numbers)
        modifiers += [flag for field, flag in FLAGS.items() if numbers.pop(field, 0)]
        modifiers.append(OMOD[numbers.pop("omod", 0)])
        if numbers:
            raise UnsupportedError(f"the modifier {min(numbers)}")
        return " ".join([inst.op_name.lower(), ", ".join(tokens), *modifiers]).strip()

    def operand(self, inst: Any, field: str) -> str:
        if field == "vcc":
            return self.vcc
        value = getattr(inst, field)
        if isinstance(value, int):
            return hex(value)
        if field == "saddr" and value.offset == self.off.offset:
            return "off"
        if value.offset == LITERAL:
            return f"lit({inst.literal:#x})"
        return str(refusing(value.fmt)).replace("inv_2pi", "0.15915494309189532")

    def offsets(self, inst: Any, numbers: dict[str, int]) -> list[str]:
        low, high = numbers.pop("offset0", 0), numbers.pop("offset1", 0)
        if re.search("2addr|read2|write2|wrxchg2", inst.op_name.lower()):
            return [f"offset0:{low}", f"offset1:{high}"]
        offset = high << 8 | low
        for name in ("offset", "ioffset"):
            if value := numbers.pop(name, 0):
                sign = (getattr(type(inst), name).mask + 1) // 2
                offset = (value ^ sign) - sign
        return [f"offset:{offset}"] if offset else []


def greet(arguments: str) -> Adapter:
    version, chip, *features = arguments.split()
    arch = next((arch for arch, chips in CHIPS.items() if chip in chips), None)
    if version != "1" or arch is None or "+wavefrontsize64" in "".join(features):
        raise UnsupportedError("this target")
    return Adapter(arch)


def main() -> None:
    for line in sys.stdin:
        number, verb, arguments = line.strip().split(" ", 2)
        try:
            if verb == "hello":
                adapter, answer = greet(arguments), "encode decode"
            else:
                answer = (adapter.encode if verb == "encode" else adapter.decode)(arguments)
            reply = f"ok {answer}"
        except UnsupportedError as error:
            reply = f"unsupported {error}"
        except InvalidError as error:
            reply = f"invalid {error}"
        except Exception as error:
            reply = f"crash {type(error).__name__}: {error}"
        print(number, *reply.splitlines(), flush=True)


if __name__ == "__main__":
    main()
