#ifndef FAULTFLOOR_QEMU_SAMPLER_HH
#define FAULTFLOOR_QEMU_SAMPLER_HH

#include <random>

#include "qemu/model.hh"

namespace faultfloor::qemu
{

/** Times one window in each period of a region, after a warm-up. It skims the rest. */
class Sampler
{
  public:
    Sampler(const Settings &settings, Model &model)
        : model(model), period(settings["sampling.period"]), warmup(settings["sampling.warmup"]),
          window(settings["sampling.window"]), chance(settings["sampling.seed"]),
          periodStart(model.executed()), pacer(period)
    {
        skim();
    }

    ~Sampler()
    {
        model.skims = false;
    }

    /** Returns in how many instructions it must be called again. */
    uint64_t
    advance()
    {
        if (model.executed() < nextAt)
            return nextAt - model.executed();
        lead();
        if (model.skims) {
            model.skims = false;
            nextAt += warmup;
        } else if (before.empty()) {
            before = model.figures();
            windowStart = seen;
            nextAt += window;
        } else {
            keep(model.figures());
            pacer.learn(seen - windowStart, seen.counts, clocked);
            periodStart += period;
            skim();
        }
        return nextAt - std::min(nextAt, model.executed());
    }

    /** By how many cycles the guest's clock has run ahead of the model since the region began. */
    int64_t
    lead()
    {
        const Pacer::Tally earlier = std::exchange(seen, model.tally());
        const Pacer::Tally more = seen - earlier;
        clocked += model.skims ? pacer.price(more.counts) : more.allCycles();
        return clocked - seen.allCycles();
    }

    /** As JSON, each window's increase in every figure. */
    std::string windows;

  private:
    void
    skim()
    {
        // A window at the same place in each period could keep step with a loop of the program.
        nextAt = periodStart + chance() % (period - warmup - window);
        model.skims = true;
        before.clear();
    }

    void
    keep(const Figures &after)
    {
        std::string fields;
        for (const auto &[name, value] : after)
            if (const uint64_t increase = value - before[name])
                fields +=
                    (fields.empty() ? "\"" : ", \"") + name + "\": " + std::to_string(increase);
        windows += (windows.empty() ? "{" : ", {") + fields + "}";
    }

    Model &model;
    const uint64_t period, warmup, window;
    std::mt19937_64 chance;
    uint64_t periodStart, nextAt = 0;
    /** The figures at the start of the window that is under way, or none between windows. */
    Figures before;
    Pacer pacer;
    Pacer::Tally seen, windowStart;
    /** The cycles of the guest's clock in which the core did not sleep. */
    double clocked = 0;
};

} // namespace faultfloor::qemu

#endif
