#include "cli/objects.h"

#include "cli/print.h"
#include "tasks/base/text.h"
#include "tasks/base/yaml.h"

void cli_put_objects(const cli_context *cli, const cJSON *objects)
{
    flow_arena *arena = cli->arena;
    if (text_equal(cli_text(cli, FLAG_OUTPUT_OBJECTS), "json")) {
        cli_put(json_print(arena, JSON(arena, STR("apiVersion", "v1"), STR("kind", "List"), NODE("items", objects))));
        cli_put("\n");
        return;
    }
    JSON_EACH (object, objects) {
        cli_put("---\n");
        cli_put(yaml_print(arena, object));
    }
}
