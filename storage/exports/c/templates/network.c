{# A network's embeddings, layers and output units. #}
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
        float along;
        const int piece = locate(x[columns[i]], knots, n_knots, &along);
        for (int k = 0; k < width; k++) {
            const float low = table[piece * width + k], high = table[(piece + 1) * width + k];
            *out++ = step * (low + along * (high - low));
        }
    }
}

{% endif %}
{% if "dense" in calls %}
/* out = step * (biases + x weights), where the biases are the first row of `weights`. Inputs of zero are skipped. */
static void dense(float *out, int n_out, const float *x, int n_in, const weight *weights, float step)
{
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
static void relu(float *x, int n)
{
    for (; n > 0; n -= LANES, x += LANES)
        for (int k = 0; k < LANES; k++) x[k] = 0.5f * (x[k] + fabsf(x[k]));
}

{% endif %}
{% if "silu" in calls %}
/* x / (1 + e^-x), written without a branch. */
static void silu(float *x, int n)
{
    for (; n > 0; n -= LANES, x += LANES)
        for (int k = 0; k < LANES; k++) {
            const float size = fabsf(x[k]);
            x[k] = 0.5f * (x[k] + size) - size / (2 + exp_minus_one(size));
        }
}

{% endif %}
{% if "sigmoid" in calls %}
static void sigmoid(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = logistic(x[i]);
}

{% endif %}
{% if "hyperbolic_tangent" in calls %}
static void hyperbolic_tangent(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = 2 * logistic(2 * x[i]) - 1;
}

{% endif %}
{% if "exponentiate" in calls %}
static void exponentiate(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] = exponential(x[i]);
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
