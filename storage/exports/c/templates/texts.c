{# Between texts and the numbers that stand for them. #}
{% if "find_category" in calls %}
/* `meanings` has the column and the number of each of `n` spellings. A column of -1 stands for any. */
static int find_category(int column, const char *text, const char *spellings, const short *meanings, int n)
{
    if (!text) return {{ macro }}_MISSING;
    while (*text == ' ') text++;
    for (; n > 0; n--, meanings += 2) {
        const char *rest = text;
        int is_whole = *spellings != 0;
        for (; *spellings && *spellings == *rest; spellings++, rest++) is_whole &= *rest >= '0' && *rest <= '9';
        if (is_whole && rest[0] == '.' && rest[1] == '0') rest += 2; /* 3.0 is 3. */
        while (*rest == ' ') rest++;
        if (!*spellings && !*rest && (meanings[0] == column || meanings[0] < 0)) return meanings[1];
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
