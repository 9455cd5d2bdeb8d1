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

/* Its equaliser on QAM: trained, then on its own modem's decisions. It follows no carrier. */
#define LIQUID_EQUALISER(name, kind)                                                                         \
    void name(const liquid_float_complex *x, const liquid_float_complex *sent, liquid_float_complex *y,      \
              long count, long trained, long taps, long delay, long points, float rate)                      \
    {                                                                                                        \
        kind filter = kind##_create(NULL, taps);                                                             \
        modemcf modem = modemcf_create(points == 4 ? LIQUID_MODEM_QPSK : LIQUID_MODEM_QAM16);                \
        kind##_set_bw(filter, rate);                                                                         \
        for (long n = 0; n < count; n++) {                                                                   \
            unsigned bits;                                                                                   \
            liquid_float_complex decision;                                                                   \
            kind##_push(filter, x[n]);                                                                       \
            kind##_execute(filter, y + n);                                                                   \
            modemcf_demodulate(modem, y[n], &bits);                                                          \
            modemcf_get_demodulator_sample(modem, &decision);                                                \
            if (n >= delay) kind##_step(filter, n - delay < trained ? sent[n - delay] : decision, y[n]);     \
        }                                                                                                    \
        modemcf_destroy(modem);                                                                              \
        kind##_destroy(filter);                                                                              \
    }

LIQUID_EQUALISER(liquid_lms_equaliser, eqlms_cccf)
LIQUID_EQUALISER(liquid_rls_equaliser, eqrls_cccf)
