/* The baselines in C. x starts with taps - 1 samples of history. */
#include <liquid/liquid.h>

/* Textbook NLMS as a C programmer would write it, left to the vectoriser. */
void nlms(const float *restrict x, const float *restrict d, float *restrict w, float *restrict e,
          long frames, long taps, float mu)
{
    float power = 0;
    for (long n = 0; n < frames; n++) {
        const float *u = x + n;
        float y = 0;
        power += u[taps - 1] * u[taps - 1];
        for (long k = 0; k < taps; k++) y += w[k] * u[k];
        e[n] = d[n] - y;
        float gain = mu * e[n] / (power + 1e-6f);
        for (long k = 0; k < taps; k++) w[k] += gain * u[k];
        power -= u[0] * u[0];
    }
}

/* liquid-dsp takes a sample a call, so its loop is here and not in Python. */
#define LIQUID(name, kind)                                                                            \
    void name(const float *x, const float *d, float *w, float *e, long frames, long taps, float rate) \
    {                                                                                                 \
        kind filter = kind##_create(w, taps);                                                         \
        kind##_set_bw(filter, rate);                                                                  \
        for (long n = 0; n < frames; n++) {                                                           \
            float y;                                                                                  \
            kind##_push(filter, x[n + taps - 1]);                                                     \
            kind##_execute(filter, &y);                                                               \
            kind##_step(filter, d[n], y);                                                             \
            e[n] = d[n] - y;                                                                          \
        }                                                                                             \
        kind##_destroy(filter);                                                                       \
    }

LIQUID(liquid_nlms, eqlms_rrrf)
LIQUID(liquid_rls, eqrls_rrrf)
