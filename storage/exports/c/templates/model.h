/* Written by bpsearch. Predicts {{ model.schema.names("target") | map("quoted") | join(", ") }}.
{% for line in origin %}
 * {{ line }}
{% endfor %}
 *
 * Flash: at most {{ program.flash_bytes }} bytes of code and constants, with {{ "8-bit" if program.eight_bits else "float" }} weights.
 * Stack: at most {{ program.stack_bytes }} bytes.
 * Both hold for GCC with -Os, on a Cortex-M4 and on x86-64.
 *
 * The functions keep no state and allocate nothing, so any thread or interrupt handler may call them.
 */
#ifndef {{ macro }}_PREDICT_H
#define {{ macro }}_PREDICT_H

#ifdef __cplusplus
extern "C" {
#endif

#define {{ macro }}_FLASH_BYTES {{ program.flash_bytes }}
#define {{ macro }}_STACK_BYTES {{ program.stack_bytes }}

/* Positions in `numbers`. Give each value as the table had it, and NAN if it is missing. */
enum {
{% for entry in numbers %}
    {{ macro }}_INPUT_{{ entry.constant }} = {{ loop.index0 }}, /* {{ entry.about }} */
{% endfor %}
    {{ macro }}_N_NUMBERS = {{ numbers | length }}
};

/* Positions in `categories`. Give the number that is listed for the value, or what {{ name }}_category returns. */
enum {
{% for entry in categories %}
    {{ macro }}_INPUT_{{ entry.constant }} = {{ loop.index0 }}, /* {{ entry.about }}{{ "" if entry.names else " */" }}
    {% for level in entry.names %}
        {{ loop.index0 }}: {{ level | quoted }}{{ " */" if loop.last else "" }}
    {% endfor %}
{% endfor %}
    {{ macro }}_N_CATEGORIES = {{ categories | length }}
};

/* Positions in `outputs`. */
enum {
{% for entry in outputs %}
    {{ macro }}_OUTPUT_{{ entry.constant }} = {{ loop.index0 }}, /* {{ entry.about }} */
{% endfor %}
    {{ macro }}_N_OUTPUTS = {{ outputs | length }}
};

/* Fills `outputs`, and returns {{ "the position of the predicted label" if model.head.labels else "0" }}. An array with no positions may be NULL. */
int {{ name }}_predict(const float *numbers, const int *categories, float *outputs);
{% if "category" in program.functions %}

/* The numbers for a category that is missing, and for one that is not listed. */
enum { {{ macro }}_MISSING = {{ missing }}, {{ macro }}_UNKNOWN = {{ unknown }} };

/* The number for a value's UTF-8 text. `column` is a position in `categories`. */
int {{ name }}_category(int column, const char *text);
{% endif %}
{% if "label" in program.functions %}

/* The UTF-8 text of the label at a position, or NULL if there is none. */
const char *{{ name }}_label(int position);
{% endif %}

#ifdef __cplusplus
}
#endif

#endif
