/* A program that carries the sample note. */
__asm__(".pushsection .note.heddle, \"a\", %note\n"
        ".balign 4\n"
        ".incbin \"" NOTE "\"\n"
        ".popsection");

int main(void)
{
    return 0;
}
