"""Compiles an exported C file with real compilers, runs it on rows, and measures it."""

import shutil
import subprocess

import numpy as np

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wdouble-promotion", "-Werror"]
CORTEX_M4 = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"]
WITH_FPU = [*CORTEX_M4, "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]
TARGETS = [target for target in (["gcc"], WITH_FPU, CORTEX_M4) if shutil.which(target[0])]

# Reads each input from a line of rows.txt, numbers first. Prints each row's outputs, its result, and that one's label.
_DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"

static char line[9000];

int main(void)
{
    float numbers[MODEL_N_NUMBERS + 1], outputs[MODEL_N_OUTPUTS];
    int categories[MODEL_N_CATEGORIES + 1];
    FILE *rows = fopen("rows.txt", "r");
    for (;;) {
        for (int i = 0; i != MODEL_N_NUMBERS + MODEL_N_CATEGORIES; i++) {
            if (!fgets(line, sizeof line, rows)) return fclose(rows);
            *strchr(line, '\n') = 0;
            if (i < MODEL_N_NUMBERS) numbers[i] = strtof(line, NULL);
            else categories[i - MODEL_N_NUMBERS] = CATEGORY(i - MODEL_N_NUMBERS, line);
        }
        const int result = model_predict(numbers, categories, outputs);
        for (int k = 0; k < MODEL_N_OUTPUTS; k++) printf("%.9g ", (double)outputs[k]);
        printf("\t%d\t%s\n", result, LABEL(result));
    }
}
"""

# What a bare Cortex-M4 needs before the C library starts: a stack, an entry point, and its floating-point unit on.
_RESET = """
extern void _start(void);
static void reset(void)
{
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20;
    _start();
}
__attribute__((used, section(".vectors"))) static const struct { unsigned stack; void (*entry)(void); } vectors = {
    0x20010000, reset};
"""
EMULATED = (*WITH_FPU, "-std=c99", "-Os", "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0")
_QEMU = ["qemu-system-arm", "-machine", "mps2-an386", "-nographic", "-nic", "none", "-semihosting", "-kernel"]
CAN_EMULATE = WITH_FPU in TARGETS and bool(shutil.which(_QEMU[0]))


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def predict(source, schema, arrays, compiler=("gcc", "-std=c99")):
    """The outputs, results and labels of model.c, for columns of strings and doubles."""
    driver, program = source.with_name("driver.c"), source.with_name("driver")
    reset, emulator = (_RESET, _QEMU) if compiler == EMULATED else ("", [])
    category = "model_category(column, text)" if schema.names("categorical") else "0"
    label = "model_label(position)" if schema.labels else '""'
    driver.write_text(f"#define CATEGORY(column, text) {category}\n#define LABEL(position) {label}\n{_DRIVER}{reset}")
    run(*compiler, *WARNINGS, source, driver, "-o", program)
    names = schema.names("numeric", "date", "exposure") + schema.names("categorical")
    rows = zip(*(arrays[name] for name in names), strict=True)
    source.with_name("rows.txt").write_text("".join(f"{cell}\n" for row in rows for cell in row), "utf-8")
    lines = run(*emulator, program, cwd=source.parent, stdin=subprocess.DEVNULL, timeout=60).split("\n")[:-1]
    outputs, results, labels = zip(*(line.split("\t") for line in lines), strict=True)
    return np.array([row.split() for row in outputs], float), np.array(results, int), list(labels)


def build(source, target, *options):
    """An object file, as firmware would compile it."""
    run(*target, "-std=c99", "-Os", "-fstack-usage", *options, "-c", source, "-o", source.with_suffix(".o"))
    return source.with_suffix(".o")


def flash_bytes(built):
    constant, variable, zeroed = map(int, run("size", built).splitlines()[1].split()[:3])
    assert variable == zeroed == 0
    return constant


def stack_bytes(built):
    """No less than any chain of calls takes: the largest frame, and the three that come next."""
    frames = [int(line.split("\t")[1]) for line in built.with_suffix(".su").read_text().splitlines()]
    return sum(sorted(frames)[-4:])
