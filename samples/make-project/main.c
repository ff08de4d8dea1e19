// Prints the balance after 10 years of 100 a year at 5%, which is 1257.79.
#include <stdio.h>

#include "interest.h"

int main(void) {
  float balance = 0;
  const char* problem = save(100, 0.05f, 10, &balance);
  if (problem) {
    fprintf(stderr, "CUDA: %s\n", problem);
    return 1;
  }
  printf("%.2f\n", balance);
  return 0;
}
