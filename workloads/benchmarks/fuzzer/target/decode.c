/* The fuzzer's target: stb_image decodes the standard input. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_MAX_DIMENSIONS 256
#include <stb/stb_image.h>

int
main(void)
{
    int width, height, channels;
    stbi_image_free(stbi_load_from_file(stdin, &width, &height, &channels, 0));
    return 0;
}
