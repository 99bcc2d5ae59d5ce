/* Stands in for gpu/mma_ptx.cuh. */
#pragma once

#include <stdint.h>

bool has_ampere_mma();
void mma_m8n8k16_s8(int &c0, int &c1, uint32_t a, uint32_t b);
void mma_m16n8k8_f16(float (&c)[4], uint32_t a0, uint32_t a1, uint32_t b);
void mma_m16n8k32_s8(int (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]);
void mma_m16n8k16_f16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]);
uint32_t pack_halves(float first, float second);
