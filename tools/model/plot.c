/* `heddle model plot`: time against size on logarithmic axes, a panel for each kernel and a colour for each device. */
#include "tools/model/model.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 720, LEFT = 72, RIGHT = WIDTH - 32, TOP = 44, BOTTOM = 344, LEGEND = BOTTOM + 64, LINE = 20 };
enum { MOST_TICKS = 9 };

/* In powers of ten. */
struct axis {
    int low, high;
};

/* Those of a kernel's estimates, `first` up to `end`, that have samples and the same meaning of size. */
struct panel {
    const heddle_store *store;
    size_t first, end;
    bool is_by_work;
    int devices;
    struct axis size, time;
};

/* NULL if it is not in the panel. */
static const heddle_estimate *point(const struct panel *panel, size_t index)
{
    const heddle_estimate *estimate = heddle_store_estimate(panel->store, index);
    return estimate->samples > 0 && (estimate->kind == HEDDLE_BY_WORK) == panel->is_by_work ? estimate : NULL;
}

static void include(struct axis *axis, double value)
{
    int power = (int)floor(log10(value));
    bool is_empty = axis->low == axis->high;
    axis->low = is_empty || power < axis->low ? power : axis->low;
    axis->high = is_empty || power >= axis->high ? power + 1 : axis->high;
}

static void measure(struct panel *panel)
{
    const char *device = NULL;
    for (size_t i = panel->first; i < panel->end; i++) {
        const heddle_estimate *estimate = point(panel, i);
        if (!estimate)
            continue;
        include(&panel->size, estimate->size);
        include(&panel->time, estimate->seconds);
        panel->devices += !device || strcmp(device, estimate->device) != 0;
        device = estimate->device;
    }
}

static double x_of(const struct panel *panel, double power)
{
    return LEFT + (RIGHT - LEFT) * (power - panel->size.low) / (panel->size.high - panel->size.low);
}

static double y_of(const struct panel *panel, double power)
{
    return BOTTOM - (BOTTOM - TOP) * (power - panel->time.low) / (panel->time.high - panel->time.low);
}

static void print_text(const char *text)
{
    for (; *text; text++) {
        if (strncmp(text, "\xef\xbf\xbe", 3) == 0 || strncmp(text, "\xef\xbf\xbf", 3) == 0) {
            fputs("&#xfffd;", stdout); /* XML has no way to spell U+FFFE and U+FFFF. */
            text += 2;
        } else {
            printf(strchr("<>&", *text) ? "&#%d;" : "%c", *text);
        }
    }
}

static void print_size_tick(const struct panel *panel, int power)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    if (panel->is_by_work || power < 0 || power >= 15)
        printf("10<tspan dy='-5' font-size='10'>%d</tspan>", power);
    else
        printf("%.0f %s", pow(10, power % 3), units[power / 3]);
}

static int tick_step(struct axis axis)
{
    return 1 + (axis.high - axis.low) / MOST_TICKS;
}

static void draw_axes(const struct panel *panel)
{
    for (int power = panel->size.low; power <= panel->size.high; power += tick_step(panel->size)) {
        double x = x_of(panel, power);
        printf("<path d='M%.1f %dV%d' stroke='#ddd'/><text x='%.1f' y='%d' text-anchor='middle'>", x, TOP, BOTTOM, x,
               BOTTOM + LINE);
        print_size_tick(panel, power);
        puts("</text>");
    }
    for (int power = panel->time.low; power <= panel->time.high; power += tick_step(panel->time)) {
        double y = y_of(panel, power);
        printf("<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>\n", LEFT, y,
               RIGHT, LEFT - 8, y + 4, seconds_text(pow(10, power)).text);
    }
    printf("<path d='M%d %dV%dH%d' fill='none' stroke='#555'/>\n", LEFT, TOP, BOTTOM, RIGHT);
    printf("<text x='%d' y='%d' text-anchor='middle'>Time of a task against %s; hollow points are not stable</text>\n",
           (LEFT + RIGHT) / 2, BOTTOM + 2 * LINE, panel->is_by_work ? "its work" : "the size of its arguments");
}

static void draw_legend(const char *device, int row, const char *colour)
{
    printf("<circle cx='%d' cy='%d' r='4' fill='%s'/><text x='%d' y='%d'>", LEFT + 4, LEGEND + row * LINE, colour,
           LEFT + 16, LEGEND + row * LINE + 4);
    print_text(device);
    puts("</text>");
}

static void draw_points(const struct panel *panel)
{
    /* Okabe and Ito's, which the colour-blind can tell apart. */
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000"};
    const heddle_estimate *previous = NULL;
    const char *colour = colours[0];
    int row = 0;
    for (size_t i = panel->first; i < panel->end; i++) {
        const heddle_estimate *estimate = point(panel, i);
        if (!estimate)
            continue;
        double x = x_of(panel, log10(estimate->size)), y = y_of(panel, log10(estimate->seconds));
        if (!previous || strcmp(previous->device, estimate->device) != 0) {
            colour = colours[(size_t)row % (sizeof colours / sizeof *colours)];
            draw_legend(estimate->device, row++, colour);
        } else if (previous->kind == estimate->kind) {
            printf("<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-opacity='0.5'/>",
                   x_of(panel, log10(previous->size)), y_of(panel, log10(previous->seconds)), x, y, colour);
        }
        printf("<circle cx='%.1f' cy='%.1f' r='3.5' stroke='%s' fill='%s'><title>", x, y, colour,
               estimate->is_stable ? colour : "white");
        print_text(size_text(estimate).text);
        printf(": %s</title></circle>\n", seconds_text(estimate->seconds).text);
        previous = estimate;
    }
}

static void draw_panel(const struct panel *panel, int top)
{
    printf("<g transform='translate(0 %d)'><text x='%d' y='%d' font-size='16' font-weight='bold'>", top, LEFT,
           TOP - 16);
    print_text(kernel_title(heddle_store_estimate(panel->store, panel->first)));
    puts("</text>");
    draw_axes(panel);
    draw_points(panel);
    puts("</g>");
}

/* Returns the height of all panels. */
static int lay_out(const heddle_store *store, bool draws)
{
    int height = 0;
    for (size_t first = 0, end = 0; heddle_store_estimate(store, first); first = end) {
        while (same_kernel(heddle_store_estimate(store, first), heddle_store_estimate(store, end)))
            end++;
        for (int is_by_work = 0; is_by_work <= 1; is_by_work++) {
            struct panel panel = {.store = store, .first = first, .end = end, .is_by_work = is_by_work};
            measure(&panel);
            if (panel.devices > 0 && draws)
                draw_panel(&panel, height);
            height += panel.devices > 0 ? LEGEND + panel.devices * LINE : 0;
        }
    }
    return height;
}

bool plot_store(const heddle_store *store)
{
    int height = lay_out(store, false);
    if (height == 0)
        return false;
    printf("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
           "font-family='sans-serif' font-size='12'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
           WIDTH, height, WIDTH, height);
    lay_out(store, true);
    puts("</svg>");
    return true;
}
