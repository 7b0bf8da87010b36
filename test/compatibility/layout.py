"""Turns frozen headers into C that compiles only after headers that are compatible with them.

Each frozen declaration is repeated under another name and compared with its namesake. The compiler
lays out both, so no offset is written down and the result holds for whatever it targets.
"""

import re
from pathlib import Path

PREAMBLE = r"""
#define SAME_TYPE(a, b) __builtin_types_compatible_p(__typeof__(a) *, __typeof__(b) *)
#define KEEPS_TYPE(name) _Static_assert(SAME_TYPE(name, frozen_##name), #name " has another type");
#define KEEPS_VALUE(name) _Static_assert((long long)name == frozen_##name, #name " has changed");
#define KEEPS_MEMBER(type, member) \
    _Static_assert(offsetof(type, member) == offsetof(struct frozen_##type, member), \
                   #type "." #member " has moved"); \
    _Static_assert(SAME_TYPE(((type *)0)->member, ((struct frozen_##type *)0)->member), \
                   #type "." #member " has another type");
"""


class Headers:
    """The macros and declarations under an include folder. C that is new to it is an error."""

    def __init__(self, folder):
        self.names = sorted(path.name for path in Path(folder, "ckpt").glob("*.h"))
        text = "".join(Path(folder, "ckpt", name).read_text() for name in self.names)
        text = re.sub(r"/\*.*?\*/|\\\n", " ", text, flags=re.DOTALL)
        text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
        # Include guards have no value, and are left out.
        self.macros = dict(re.findall(r"^#define (\w+)(.*\S)$(?<!_H)", text, re.MULTILINE))
        text = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())

        self.structs, self.enums, self.opaque, self.typedefs, self.functions = {}, [], [], {}, {}
        for declaration in re.findall(r" ?((?:[^;{]|\{.*?\})+);", text):
            if match := re.fullmatch(r"typedef struct (\w+) \{(.*)\} \1", declaration):
                self.structs[match[1]] = match[2]
            elif match := re.fullmatch(r"enum \{(.*)\}", declaration):
                self.enums.append(match[1])
            elif match := re.fullmatch(r"typedef struct (\w+) \1", declaration):
                self.opaque.append(match[1])
            elif re.fullmatch(r"struct \w+", declaration):
                pass  # Only a tag, which the functions' types cover.
            elif declaration.startswith("typedef "):
                self.typedefs[declared_name(declaration)] = declaration
            else:
                self.functions[declared_name(declaration)] = declaration

    def members(self, struct):
        return [declared_name(member) for member in self.structs[struct].split(";")[:-1]]


def declared_name(declaration):
    """Of a function pointer, a function, an array or a plain variable, declared on its own."""
    match = re.fullmatch(r"[\w *]+?(?:\(\*(\w+)\)\(.*\)|\b(\w+)(?:\(.*\)|\[\w+\])?)", declaration)
    if match is None:
        raise ValueError(f"cannot read the declaration '{declaration}'")
    return match[1] or match[2]


def renamed(text, names):
    return re.sub(rf"\b({'|'.join(names)})\b", r"frozen_\1", text)


def assertions(frozen):
    lines = [f"#include <ckpt/{name}>" for name in frozen.names] + [PREAMBLE]
    for name, rest in frozen.macros.items():
        # C lets a macro be defined again only with the same text.
        lines += [f"#ifndef {name}", f"#error {name} is gone", "#endif", f"#define {name}{rest}"]
    for body in frozen.enums:
        names = re.findall(r"(?:^|,) (\w+)", body)
        lines += [f"enum {{{renamed(body, names)}}};", *(f"KEEPS_VALUE({n})" for n in names)]
    for name in [*frozen.opaque, *frozen.structs]:
        lines += [f"typedef struct {name} frozen_{name};", f"KEEPS_TYPE({name})"]
    for name, declaration in (frozen.typedefs | frozen.functions).items():
        lines += [f"{renamed(declaration, [name])};", f"KEEPS_TYPE({name})"]
    for name, body in frozen.structs.items():
        lines.append(f"struct frozen_{name} {{{body}}};")
        lines += [f"KEEPS_MEMBER({name}, {member})" for member in frozen.members(name)]
    return "\n".join(lines) + "\n"
