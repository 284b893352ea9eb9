/* The sequences are ECMA-48's and xterm's, so no terminal database has to be loaded. */
#include "terminal.h"

#include "clock.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, with no cursor and no wrapping; and the reverse. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[m\033[?7h\033[?25h\033[?1049l"

static struct termios original;
static volatile sig_atomic_t is_taken;
static volatile sig_atomic_t must_suspend;
static sigset_t waiting_mask; /* Lets in the signals that only terminal_wait() acts on. */
static int keyboard_fd = -1;

bool terminal_is_usable(void)
{
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && type != NULL && strcmp(type, "dumb") != 0;
}

static void send_sequence(const char *text)
{
    (void)!write(STDOUT_FILENO, text, strlen(text));
}

static void enter(void)
{
    /* In the background, this stops us until the modes are no longer a shell's own. */
    tcdrain(STDOUT_FILENO);
    if (tcgetattr(STDOUT_FILENO, &original) < 0)
        return;
    struct termios modes = original;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    is_taken = 1;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    send_sequence(ENTER);
}

/* Safe in a signal handler, even one that interrupts it. */
void terminal_give_back(void)
{
    if (!is_taken)
        return;
    tcsetattr(STDOUT_FILENO, TCSANOW, &original);
    send_sequence(LEAVE);
    is_taken = 0;
}

/* The action is the default again, so a second signal ends a write that is stuck. */
static void give_back_and_die(int number)
{
    terminal_give_back();
    raise(number);
}

static void wake(int number)
{
    if (number == SIGTSTP)
        must_suspend = 1;
}

static void catch_unless_ignored(int number, void (*handler)(int), unsigned flags)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = (int)flags}, NULL);
}

void terminal_take(void)
{
    static const int fatal[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                                SIGALRM, SIGXCPU, SIGABRT, SIGBUS,  SIGSEGV};
    static const int waking[] = {SIGWINCH, SIGTSTP, SIGCONT};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        catch_unless_ignored(fatal[i], give_back_and_die, SA_RESETHAND | SA_NODEFER);
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < sizeof waking / sizeof *waking; i++) {
        sigaddset(&held, waking[i]);
        catch_unless_ignored(waking[i], wake, 0);
    }
    sigprocmask(SIG_BLOCK, &held, &waiting_mask);

    keyboard_fd = isatty(STDIN_FILENO) ? STDIN_FILENO : -1;
    atexit(terminal_give_back);
    enter();
}

struct terminal_size terminal_measure(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct terminal_size){size.ws_row ? size.ws_row : 24, size.ws_col ? size.ws_col : 80};
}

static void suspend(void)
{
    must_suspend = 0;
    terminal_give_back();
    raise(SIGSTOP);
    enter();
}

int terminal_wait(int64_t deadline_ns)
{
    struct pollfd keyboard = {.fd = keyboard_fd, .events = POLLIN};
    const struct timespec left = time_until(deadline_ns);
    unsigned char key = 0;
    if (ppoll(&keyboard, 1, &left, &waiting_mask) > 0 && read(keyboard_fd, &key, 1) != 1)
        keyboard_fd = -1;
    if (must_suspend)
        suspend();
    return key;
}
