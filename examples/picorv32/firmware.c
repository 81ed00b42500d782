/* Classifies the test digits on the core, and the first few in plain C too. For each it prints the
 * class and the clocks taken. run.py writes data.h, with the images and the network's weights. */
#include <stdint.h>
#define DIGITS_INTEGER uint8_t
#include "data.h"
#include "digits.h"

#define NETWORK ((volatile uint32_t *)0x80000000)
#define CONSOLE (*(volatile uint32_t *)0x90000000)

/* The processor starts at address 0, with its stack set. A trap ends the simulation. */
__asm__(".section .start, \"ax\"; call main; ebreak; .text");

static __attribute__((noinline)) int on_the_core(const uint8_t *pixels)
{
    uint8_t row[DIGITS_INPUT_BYTES], result[DIGITS_OUTPUT_BYTES];
    if (digits_encode_int(pixels, row) || digits_run(NETWORK, row, result))
        return -1;
    return (int)digits_output_code(result, 0);
}

static __attribute__((noinline)) int in_c(const uint8_t *pixels)
{
    int scores[CLASSES], best = 0;
    uint8_t fires[HIDDEN];
    for (int neuron = 0; neuron < HIDDEN; neuron++) {
        int sum = 0;
        for (int index = 0; index < PIXELS; index++)
            sum += hidden_weights[neuron][index] * pixels[index];
        fires[neuron] = sum >= thresholds[neuron];
    }
    for (int digit = 0; digit < CLASSES; digit++) {
        scores[digit] = biases[digit];
        for (int neuron = 0; neuron < HIDDEN; neuron++)
            scores[digit] += score_weights[digit][neuron] * fires[neuron];
        best = scores[digit] > scores[best] ? digit : best;
    }
    return best;
}

static uint32_t clocks(void)
{
    uint32_t count;
    __asm__ volatile("rdcycle %0" : "=r"(count) : : "memory");
    return count;
}

static void classify(int (*way)(const uint8_t *), int count)
{
    for (int image = 0; image < count; image++) {
        uint32_t start = clocks();
        int digit = way(images[image]);
        uint32_t taken = clocks() - start;
        CONSOLE = (uint32_t)digit;
        CONSOLE = taken;
    }
}

int main(void)
{
    if (!digits_matches(NETWORK))
        return 1;
    classify(on_the_core, IMAGES);
    classify(in_c, IMAGES_IN_C);
    return 0;
}
