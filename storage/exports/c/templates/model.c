{% macro body(function) %}
    {% for line in program.functions[function].lines %}
{{ line | indent(4, first=True) if line }}
    {% endfor %}
{% endmacro %}
/* Written by bpsearch. {{ header }} says how to call it. The arithmetic comes first, then the constants, and last the
 * functions that join them. */
#include "{{ header }}"

#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "A missing value is NAN, which -ffast-math hides. Add -fno-finite-math-only."
#endif

/* A weight is its stored value times its table's step. */
typedef {{ "signed char" if program.eight_bits else "float" }} weight;

/* A layer's outputs are worked on in groups of this many, which a compiler can turn into vector instructions. The
 * last group may run over, and arrays have room for that. */
enum { LANES = {{ lanes }} };

{% include "elementary.c" %}
{% include "encoder.c" %}
{% include "network.c" %}
{% include "head.c" %}
{% include "texts.c" %}
static const struct {
{% for table in program.tables %}
    {{ table.type }} {{ table.name }}[{{ table.values.size }}];
{% endfor %}
} constants = {
{% for table in program.tables %}
    /* {{ table.name }} */
    {{ "{" }}{{ table | lines | join(",\n     ") }}},
{% endfor %}
};

int {{ name }}_predict(const float *numbers, const int *categories, float *outputs)
{
{% for buffer, length in program.functions.predict.buffers.items() %}
    float {{ buffer }}[{{ length }}];
{% endfor %}
{% for counter in program.functions.predict.counters | sort %}
    long long {{ counter }} = 0;
{% endfor %}
    (void)numbers, (void)categories; /* A model may read neither. */
{{ body("predict") }}}
{% if "category" in program.functions %}

int {{ name }}_category(int column, const char *text)
{
{{ body("category") }}}
{% endif %}
{% if "label" in program.functions %}

const char *{{ name }}_label(int position)
{
{{ body("label") }}}
{% endif %}
