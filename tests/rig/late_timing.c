/* Preloaded, this makes snd_pcm_delay fail once every FAIL_EVERY seconds. ALSA's PulseAudio plugin fails so when it
   is asked just after an underrun, before the server's timing has come, and PortAudio then ends the stream. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

int snd_pcm_delay(void *pcm, long *frames) {
    static int (*real)(void *, long *);
    static double last_failure;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = clock.tv_sec + 1e-9 * clock.tv_nsec;
    if (!real) {
        real = dlsym(dlopen("libasound.so.2", RTLD_NOW), "snd_pcm_delay");
        last_failure = now;
    }
    if (now - last_failure < atof(getenv("FAIL_EVERY")))
        return real(pcm, frames);
    last_failure = now;
    return -EIO;
}
