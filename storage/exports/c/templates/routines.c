{# The arithmetic. A file gets the functions that it calls. routines.py has the size of each. #}
{% if "exponential" in calls %}
/* e to the x, for x up to 0. It is the cube of 2^-k e^r, where r is small. */
static float exponential(float x)
{
    const float third = (x > -60 ? x : -60) * (1.0f / 3);
    const int k = (int)(0.5f - third * 1.442695f);
    const float r = third + (float)k * 0.6931472f;
    const float tail = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720));
    const float root = (1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * tail)))) / (float)(1L << k);
    return root * root * root;
}

{% endif %}
{% if "logistic" in calls %}
static float logistic(float x)
{
    const float small = exponential(x < 0 ? x : -x);
    return (x < 0 ? small : 1) / (1 + small);
}

{% endif %}
{% if "sine" in calls %}
/* Of an angle in whole turns. */
static float sine(float turns)
{
    float sum = 1;
    if (!(turns > -1e6f && turns < 1e6f)) return 0;
    turns -= (float)(long)turns;
    if (turns < -0.25f) turns += 1;
    if (turns > 0.75f) turns -= 1;
    if (turns > 0.25f) turns = 0.5f - turns;
    const float x = turns * 6.2831855f;
    for (int k = 10; k > 0; k -= 2) sum = 1 - sum * x * x / (float)(k * (k + 1));
    return x * sum;
}

{% endif %}
{% if "unmark" in calls %}
/* Some numbers stand for a missing value. */
static void unmark(float *out, const float *numbers, int n, const float *markers, int n_markers)
{
    for (int i = 0; i < n; i++) {
        out[i] = numbers[i];
        for (int k = 0; k < n_markers; k++)
            if (numbers[i] == markers[k]) out[i] = NAN;
    }
}

{% endif %}
{% if "standardise" in calls %}
static void standardise(float *x, const float *numbers, const short *columns, const float *centres,
                        const float *scales, int n)
{
    for (int i = 0; i < n; i++) x[i] = (numbers[columns[i]] - centres[i]) * scales[i];
}

{% endif %}
{% if "clip" in calls %}
static void clip(float *x, const float *lows, const float *highs, int n)
{
    for (int i = 0; i < n; i++) {
        if (x[i] < lows[i]) x[i] = lows[i];
        if (x[i] > highs[i]) x[i] = highs[i];
    }
}

{% endif %}
{% if "fill_in" in calls %}
static void fill_in(float *x, const float *fills, int n)
{
    for (int i = 0; i < n; i++)
        if (isnan(x[i])) x[i] = fills[i];
}

{% endif %}
{% if "limit" in calls %}
/* A value that is still missing goes to the centre, and a huge one is cut short of overflowing a layer. */
static void limit(float *x, float far, int n)
{
    for (int i = 0; i < n; i++) {
        if (isnan(x[i])) x[i] = 0;
        if (x[i] < -far) x[i] = -far;
        if (x[i] > far) x[i] = far;
    }
}

{% endif %}
{% if "squash" in calls %}
/* x / sqrt(1 + (x/3)^2), which tames outliers. Three steps of Heron's method find the root. */
static void squash(float *x, int n)
{
    for (int i = 0; i < n; i++) {
        const float size = fabsf(x[i]) * (1.0f / 3), square = 1 + size * size;
        float root = 0.84f * (1 + size);
        for (int step = 0; step < 3; step++) root = 0.5f * (root + square / root);
        x[i] /= root;
    }
}

{% endif %}
{% if "flag" in calls %}
static void flag(float *x, const float *numbers, const short *columns, int n)
{
    for (int i = 0; i < n; i++) x[i] = isnan(numbers[columns[i]]) ? 1.0f : 0.0f;
}

{% endif %}
{% if "waves" in calls %}
/* Where dates lie in their cycles. Taking off whole periods by long division loses no digit. */
static void waves(float *x, const float *numbers, const short *columns, const float *periods, const float *phases,
                  int n)
{
    for (int i = 0; i < n; i++) {
        const float seconds = numbers[columns[i]];
        float rest = fabsf(seconds);
        for (float part = periods[i] * 16777216; part >= periods[i]; part *= 0.5f)
            if (rest >= part) rest -= part;
        x[i] = sine((seconds < 0 ? -rest : rest) / periods[i] + phases[i]);
    }
}

{% endif %}
{% if "level_of" in calls %}
/* `levels` is for an unknown category, a missing one, and then each of `n` known ones. -1 adds nothing to the input. */
static int level_of(int category, const short *levels, int n)
{
    return levels[category >= -1 && category < n ? category + 2 : 0];
}

{% endif %}
{% if "one_hot" in calls %}
static void one_hot(float *x, int width, int category, const short *levels, int n)
{
    const int level = level_of(category, levels, n);
    for (int k = 0; k < width; k++) x[k] = k == level ? 1.0f : 0.0f;
}

{% endif %}
{% if "embed_level" in calls %}
static void embed_level(float *x, int width, int category, const short *levels, int n, const weight *table, float step)
{
    const int level = level_of(category, levels, n);
    for (int k = 0; k < width; k++) x[k] = level < 0 ? 0 : step * table[level * width + k];
}

{% endif %}
{% if "embed_numbers" in calls %}
/* Each number becomes `width` values, which run in straight lines between those that `table` has for its knots. */
static void embed_numbers(float *out, int width, const float *x, const short *columns, int n, const float *knots,
                          int n_knots, const weight *table, float step)
{
    for (int i = 0; i < n; i++, knots += n_knots, table += n_knots * width) {
        const float value = x[columns[i]];
        int piece = 0;
        for (int k = 1; k < n_knots - 1; k++) piece += value > knots[k];
        float along = (value - knots[piece]) / (knots[piece + 1] - knots[piece]);
        along = along > 0 ? (along < 1 ? along : 1) : 0;
        for (int k = 0; k < width; k++) {
            const float low = table[piece * width + k], high = table[(piece + 1) * width + k];
            *out++ = step * (low + along * (high - low));
        }
    }
}

{% endif %}
{% if "dense" in calls %}
/* out = step * (biases + x weights), where the biases are the first row of `weights`. Inputs of zero are skipped.
 * Outputs are summed LANES at a time, so `out` and `weights` have room for a last group that runs over. */
static void dense(float *out, int n_out, const float *x, int n_in, const weight *weights, float step)
{
    enum { LANES = {{ lanes }} };
    unsigned short active[{{ program.widest_input }}];
    int n_active = 0;
    for (int i = 0; i < n_in; i++) {
        active[n_active] = (unsigned short)i;
        n_active += x[i] != 0;
    }
    for (int done = 0; done < n_out; done += LANES, out += LANES, weights += LANES) {
        float sums[LANES];
        for (int k = 0; k < LANES; k++) sums[k] = weights[k];
        for (int i = 0; i < n_active; i++) {
            const weight *row = weights + (active[i] + 1L) * n_out;
            for (int k = 0; k < LANES; k++) sums[k] += x[active[i]] * row[k];
        }
        for (int k = 0; k < LANES; k++) out[k] = step * sums[k];
    }
}

{% endif %}
{% if "relu" in calls %}
/* Without a branch, which a processor could not foresee. */
static void relu(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = 0.5f * (x[i] + fabsf(x[i]));
}

{% endif %}
{% if "sigmoid" in calls %}
static void sigmoid(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = logistic(x[i]);
}

{% endif %}
{% if "silu" in calls %}
static void silu(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] *= logistic(x[i]);
}

{% endif %}
{% if "hyperbolic_tangent" in calls %}
static void hyperbolic_tangent(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = 2 * logistic(2 * x[i]) - 1;
}

{% endif %}
{% if "multiply" in calls %}
static void multiply(float *x, const float *other, int n)
{
    for (int i = 0; i < n; i++) x[i] *= other[i];
}

{% endif %}
{% if "maximum" in calls %}
static void maximum(float *x, const float *other, int n)
{
    for (int i = 0; i < n; i++) x[i] = other[i] > x[i] ? other[i] : x[i];
}

{% endif %}
{% if "add" in calls %}
static void add(float *x, const float *other, int n)
{
    for (int i = 0; i < n; i++) x[i] += other[i];
}

{% endif %}
{% if "normalise" in calls %}
static void normalise(float *x, int n)
{
    float total = 0;
    for (int i = 0; i < n; i++) total += x[i];
    for (int i = 0; i < n; i++) x[i] /= total;
}

{% endif %}
{% if "softmax" in calls %}
static void softmax(float *x, int n)
{
    float top = x[0];
    for (int i = 1; i < n; i++) top = x[i] > top ? x[i] : top;
    for (int i = 0; i < n; i++) x[i] = exponential(x[i] - top);
    normalise(x, n);
}

{% endif %}
{% if "set_share" in calls %}
static void set_share(float *total, const float *x, float share, int n)
{
    for (int i = 0; i < n; i++) total[i] = share * x[i];
}

{% endif %}
{% if "add_share" in calls %}
static void add_share(float *total, const float *x, float share, int n)
{
    for (int i = 0; i < n; i++) total[i] += share * x[i];
}

{% endif %}
{% if "largest" in calls %}
static int largest(const float *x, int n)
{
    int best = 0;
    for (int i = 1; i < n; i++)
        if (x[i] > x[best]) best = i;
    return best;
}

{% endif %}
{% if "reaches" in calls %}
static int reaches(const float *probabilities, int positive, float threshold)
{
    return probabilities[positive] >= threshold ? positive : 1 - positive;
}

{% endif %}
{% if "find_category" in calls %}
/* `meanings` has the column and the number of each of `n` spellings. Those of a missing value suit any column. */
static int find_category(int column, const char *text, const char *spellings, const short *meanings, int n)
{
    if (!text) return {{ macro }}_MISSING;
    while (*text == ' ') text++;
    for (; n > 0; n--, meanings += 2) {
        const char *rest = text;
        while (*spellings && *spellings == *rest) spellings++, rest++;
        while (*rest == ' ') rest++;
        if (!*spellings && !*rest && (meanings[0] == column || meanings[1] == {{ macro }}_MISSING)) return meanings[1];
        while (*spellings++) {}
    }
    return {{ macro }}_UNKNOWN;
}

{% endif %}
{% if "find_label" in calls %}
static const char *find_label(int position, const char *labels, int n)
{
    if (position < 0 || position >= n) return 0;
    while (position > 0) position -= *labels++ == 0;
    return labels;
}

{% endif %}
