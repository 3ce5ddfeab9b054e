{# From raw numbers and categories to what a network reads. #}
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
/* Tames outliers. */
static void squash(float *x, int n)
{
    for (int i = 0; i < n; i++) x[i] /= hypotenuse(x[i] * (1.0f / 3));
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
{% if "rank_pairs" in calls %}
/* The rank, from -1 to 1, of a difference, ratio, product or sum. A pair is two columns, which of those four it is,
 * and its number of knots. */
static void rank_pairs(float *x, const float *numbers, const short *pairs, const float *knots, int n)
{
    for (int i = 0; i < n; i++, knots += pairs[3], pairs += 4) {
        const float left = numbers[pairs[0]], right = numbers[pairs[1]];
        float along, value = left + right;
        if (pairs[2] == 0) value = left - right;
        if (pairs[2] == 1) value = left / right;
        if (pairs[2] == 2) value = left * right;
        const int piece = locate(value, knots, pairs[3], &along);
        x[i] = isnan(value) ? 0 : 2 * ((float)piece + along) / (float)(pairs[3] - 1) - 1;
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
{% if "cross_number" in calls %}
/* Each column of a cross adds a digit to the number of the row's cell. */
static void cross_number(long long *cell, float value, const float *edges, int n_edges)
{
    int digit = !isnan(value);
    for (int k = 0; k < n_edges; k++) digit += value > edges[k];
    *cell = *cell * (n_edges + 2) + digit;
}

{% endif %}
{% if "cross_category" in calls %}
static void cross_category(long long *cell, int size, int category, const short *levels, int n)
{
    *cell = *cell * size + level_of(category, levels, n) + 1;
}

{% endif %}
{% if "look_up_cell" in calls %}
/* A cell that is not among the rising `cells` gives zeros. The cell's number starts again for the next cross. */
static void look_up_cell(float *x, int width, long long *cell, const long long *cells, long n, const float *inputs)
{
    long first = 0, last = n - 1;
    while (first < last) {
        const long middle = (first + last) / 2;
        if (cells[middle] < *cell) first = middle + 1;
        else last = middle;
    }
    for (int k = 0; k < width; k++) x[k] = cells[first] == *cell ? inputs[first * width + k] : 0;
    *cell = 0;
}

{% endif %}
