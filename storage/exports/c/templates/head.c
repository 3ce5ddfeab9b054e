{# From the networks' outputs to predictions and intervals. #}
{% if "add_trend" in calls %}
/* A trend is a slope, a centre, and the lowest and highest value that it follows. */
static void add_trend(float *value, const float *numbers, const short *columns, const float *trends, int n)
{
    for (int i = 0; i < n; i++, trends += 4) {
        float x = numbers[columns[i]];
        if (x < trends[2]) x = trends[2];
        if (x > trends[3]) x = trends[3];
        if (!isnan(x)) *value += trends[0] * (x - trends[1]);
    }
}

{% endif %}
{% if "multiply_by_trend" in calls %}
static void multiply_by_trend(float *value, const float *numbers, const short *columns, const float *trends, int n)
{
    float exponent = 0;
    add_trend(&exponent, numbers, columns, trends, n);
    *value *= exponential(exponent);
}

{% endif %}
{% if "undo_log1p" in calls %}
static void undo_log1p(float *value)
{
    *value = *value > 0 ? exp_minus_one(*value) : 0;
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
{% if "answer_each" in calls %}
static void answer_each(float *answers, const float *probabilities, const float *thresholds, int n)
{
    for (int i = 0; i < n; i++) answers[i] = probabilities[i] >= thresholds[i] ? 1.0f : 0.0f;
}

{% endif %}
{% if "gather" in calls %}
static void gather(float *x, const float *numbers, const short *columns, int n)
{
    for (int i = 0; i < n; i++) x[i] = numbers[columns[i]];
}

{% endif %}
{% if "widen" in calls %}
/* Errors are larger for a row outside the training range. `ranges` has each number's lowest and highest value. */
static void widen(float *sizes, int n_sizes, const float *numbers, const float *ranges, int n, float most, float doubt)
{
    float farthest = 0;
    for (int i = 0; i < n; i++, ranges += 2) {
        const float span = ranges[1] - ranges[0];
        const float beyond = numbers[i] < ranges[0] ? ranges[0] - numbers[i] : numbers[i] - ranges[1];
        if (span > 0 && beyond > farthest * span) farthest = beyond < most * span ? beyond / span : most;
    }
    for (int k = 0; k < n_sizes; k++) sizes[k] *= hypotenuse(doubt * farthest);
}

{% endif %}
{% if "set_ends" in calls %}
static void set_ends(float *low, float *high, float prediction, float size, float below, float above)
{
    *low = prediction + below * size;
    *high = prediction + above * size;
}

{% endif %}
{% if "raise_to_zero" in calls %}
static void raise_to_zero(float *low, float prediction, int always)
{
    if (prediction >= 0 && (always || *low < 0)) *low = 0;
}

{% endif %}
{% if "round_inwards" in calls %}
static void round_inwards(float *low, float *high)
{
    *low = -round_down(-*low);
    *high = round_down(*high);
}

{% endif %}
{% if "enclose" in calls %}
static void enclose(float *low, float *high, float prediction)
{
    if (*low > prediction) *low = prediction;
    if (*high < prediction) *high = prediction;
}

{% endif %}
