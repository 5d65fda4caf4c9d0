// The peer of engine.py: the same shapes, built in memory and run by Taskflow with tasks that do nothing.
#include <taskflow/taskflow.hpp>

#include <string>
#include <vector>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const std::string shape = argv[1];
    const size_t count = std::stoul(argv[2]), width = 100;

    tf::Taskflow graph;
    std::vector<tf::Task> tasks;
    for (size_t i = 0; i < count; i++)
        tasks.push_back(graph.emplace([] {}));
    if (shape == "chain")
        for (size_t i = 1; i < count; i++)
            tasks[i - 1].precede(tasks[i]);
    if (shape == "layered")
        for (size_t i = width; i < count; i++)
            for (size_t k = 0; k < 3; k++)
                tasks[i / width * width - width + (i + k) % width].precede(tasks[i]);
    tf::Executor().run(graph).wait();
}
