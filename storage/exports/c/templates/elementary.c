{# Functions of one number, and of arrays. They stand in for the C library, whose size would not be ours to state. #}
{% if "exp_minus_one" in calls %}
/* e^x - 1, for x of 0 or more. A series gives it for x / 128, and each further step doubles x. */
static inline float exp_minus_one(float x)
{
    const float r = x * (1.0f / 128);
    float y = r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120)))));
    y *= y + 2, y *= y + 2, y *= y + 2, y *= y + 2, y *= y + 2, y *= y + 2, y *= y + 2;
    return y;
}

{% endif %}
{% if "exponential" in calls %}
static float exponential(float x)
{
    const float large = 1 + exp_minus_one(fabsf(x) < 60 ? fabsf(x) : 60);
    return x < 0 ? 1 / large : large;
}

{% endif %}
{% if "logistic" in calls %}
static float logistic(float x)
{
    return 1 / (1 + exponential(-x));
}

{% endif %}
{% if "hypotenuse" in calls %}
/* The square root of 1 + x^2, by three steps of Heron's method. */
static float hypotenuse(float x)
{
    float root = 0.84f * (1 + fabsf(x));
    for (int step = 0; step < 3; step++) root = 0.5f * (root + (1 + x * x) / root);
    return root;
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
{% if "round_down" in calls %}
static float round_down(float x)
{
    const float whole = fabsf(x) < 8388608 ? (float)(long)x : x; /* Any larger float is whole. */
    return whole > x ? whole - 1 : whole;
}

{% endif %}
{% if "locate" in calls %}
/* Returns the piece between two of the knots that a value lies on, and sets how far along it, from 0 to 1. */
static int locate(float value, const float *knots, int n_knots, float *along)
{
    int piece = 0;
    for (int k = 1; k < n_knots - 1; k++) piece += value > knots[k];
    const float share = (value - knots[piece]) / (knots[piece + 1] - knots[piece]);
    *along = share > 0 ? (share < 1 ? share : 1) : 0;
    return piece;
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
