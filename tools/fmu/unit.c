/* FMI 2.0 for co-simulation. It starts server.py, and trades all values with it at each step.
 * The generated unit.h gives COUNT, GUID, TEXT_BYTES and PYTHON. */
#ifdef _WIN32
#include "server_windows.h"
#else
#include "server_posix.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unit.h"

enum { OK, WARNING, DISCARD, ERROR };
enum { CO_SIMULATION = 1 };
enum { LAST_SUCCESSFUL_TIME = 2, TERMINATED = 3 };

/* Only the first and the last of the standard's five members are used. */
typedef struct {
    void (*logger)(void *, const char *, int, const char *, const char *, ...);
    void *allocate, *free, *step_finished, *environment;
} Callbacks;

/* A request's text is the log's folder, and a reply's is what to tell the user. */
typedef struct {
    double status, time, values[COUNT];
    char text[TEXT_BYTES];
} Message;

typedef struct {
    Message now;
    char log[TEXT_BYTES], *name, *resources;
    Callbacks callbacks;
    Server server;
} Unit;

static int tell(Unit *unit, int status, const char *text) {
    if (unit->callbacks.logger)
        unit->callbacks.logger(unit->callbacks.environment, unit->name, status, "neohil", "%s", text);
    return status;
}

static int launch(Unit *unit) {
    char count[16], *python = getenv("NEOHIL_PYTHON") ? getenv("NEOHIL_PYTHON") : PYTHON;
    char *words[] = {python, "-P", "-m", "tools.fmu.server", unit->resources, GUID, count, NULL};
    snprintf(count, sizeof count, "%d", COUNT);
    return start(&unit->server, words);
}

static int carry(Unit *unit, int is_out) {
    for (size_t done = 0, moved; done < sizeof unit->now; done += moved) {
        moved = move(&unit->server, (char *)&unit->now + done, sizeof unit->now - done, is_out);
        if (!moved) return 0;
    }
    return 1;
}

static int advance(Unit *unit, double until) {
    if (!unit->server.process && !launch(unit))
        return tell(unit, ERROR, "cannot start Python; set NEOHIL_PYTHON to one that has neohil");
    unit->now.time = until;
    memcpy(unit->now.text, unit->log, TEXT_BYTES);
    if (!carry(unit, 1) || !carry(unit, 0))
        return tell(unit, ERROR, "neohil's process has ended; its standard error says why");
    return unit->now.status == OK ? OK : tell(unit, (int)unit->now.status, unit->now.text);
}

/* An importer may read outputs before it has left initialization. */
static int begin(Unit *unit) { return unit->server.process ? OK : advance(unit, 0.0); }

const char *fmi2GetTypesPlatform(void) { return "default"; }
const char *fmi2GetVersion(void) { return "2.0"; }

int fmi2Reset(Unit *unit) {
    stop(&unit->server);
    memset(&unit->now, 0, sizeof unit->now);
    unit->now.values[0] = -1.0; /* The seed. */
    unit->log[0] = '\0';
    return OK;
}

void fmi2FreeInstance(Unit *unit) {
    if (!unit) return;
    stop(&unit->server);
    free(unit->name), free(unit->resources), free(unit);
}

Unit *fmi2Instantiate(const char *name, int type, const char *guid, const char *resources,
                      const Callbacks *callbacks, int visible, int logging) {
    int fits = name && guid && resources && callbacks && type == CO_SIMULATION && !strcmp(guid, GUID);
    Unit *unit = fits ? calloc(1, sizeof *unit) : NULL;
    if (!unit) return NULL;
    unit->name = strdup(name), unit->resources = strdup(resources), unit->callbacks = *callbacks;
    if (!unit->name || !unit->resources) return fmi2FreeInstance(unit), NULL;
    fmi2Reset(unit);
    return unit;
}

int fmi2SetupExperiment(Unit *unit, int has_tolerance, double tolerance, double start_time,
                        int has_stop, double stop_time) {
    return start_time == 0.0 ? OK : tell(unit, ERROR, "a scenario starts at 0 s");
}

int fmi2SetDebugLogging(Unit *unit, int on, size_t count, const char *const *kinds) { return OK; }
int fmi2EnterInitializationMode(Unit *unit) { return OK; }
int fmi2ExitInitializationMode(Unit *unit) { return begin(unit); }
int fmi2DoStep(Unit *unit, double t, double step, int is_final) { return advance(unit, t + step); }
int fmi2Terminate(Unit *unit) { return stop(&unit->server), OK; }

#define ACCESS(Type, type)                                                                         \
    int fmi2Get##Type(Unit *unit, const unsigned *places, size_t count, type *values) {            \
        for (size_t k = 0; k < count; k++) {                                                       \
            if (places[k] >= COUNT) return tell(unit, ERROR, "there is no such variable");         \
            if (places[k] > 0 && unit->now.time == 0.0 && begin(unit) == ERROR) return ERROR;      \
            values[k] = (type)unit->now.values[places[k]];                                         \
        }                                                                                          \
        return OK;                                                                                 \
    }                                                                                              \
    int fmi2Set##Type(Unit *unit, const unsigned *places, size_t count, const type *values) {      \
        for (size_t k = 0; k < count; k++) {                                                       \
            if (places[k] >= COUNT) return tell(unit, ERROR, "there is no such variable");         \
            /* A new seed, during initialization, begins it again. */                              \
            if (places[k] == 0 && values[k] != unit->now.values[0]) stop(&unit->server);                    \
            unit->now.values[places[k]] = values[k];                                               \
        }                                                                                          \
        return OK;                                                                                 \
    }
ACCESS(Real, double)
ACCESS(Integer, int)
ACCESS(Boolean, int)

int fmi2GetString(Unit *unit, const unsigned *places, size_t count, const char **values) {
    for (size_t k = 0; k < count; k++) values[k] = unit->log;
    return OK;
}

int fmi2SetString(Unit *unit, const unsigned *places, size_t count, const char *const *values) {
    for (size_t k = 0; k < count; k++) {
        if (strlen(values[k]) >= TEXT_BYTES) return tell(unit, ERROR, "the log's path is too long");
        if (strcmp(unit->log, values[k])) stop(&unit->server), strcpy(unit->log, values[k]);
    }
    return OK;
}

int fmi2GetRealStatus(Unit *unit, int kind, double *value) {
    return kind == LAST_SUCCESSFUL_TIME ? (*value = unit->now.time, OK) : DISCARD;
}

int fmi2GetBooleanStatus(Unit *unit, int kind, int *value) {
    return kind == TERMINATED ? (*value = unit->now.status == DISCARD, OK) : DISCARD;
}

/* The standard wants these to exist, though the description offers none of them. */
#define UNOFFERED(Name) \
    int fmi2##Name(Unit *unit) { return tell(unit, ERROR, "fmi2" #Name " is not offered"); }
UNOFFERED(GetFMUstate)
UNOFFERED(SetFMUstate)
UNOFFERED(FreeFMUstate)
UNOFFERED(SerializedFMUstateSize)
UNOFFERED(SerializeFMUstate)
UNOFFERED(DeSerializeFMUstate)
UNOFFERED(GetDirectionalDerivative)
UNOFFERED(SetRealInputDerivatives)
UNOFFERED(GetRealOutputDerivatives)
UNOFFERED(CancelStep)
UNOFFERED(GetStatus)
UNOFFERED(GetIntegerStatus)
UNOFFERED(GetStringStatus)
