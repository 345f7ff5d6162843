#ifndef FAULTFLOOR_COST_PACER_HH
#define FAULTFLOOR_COST_PACER_HH

#include <algorithm>
#include <array>
#include <numeric>

namespace faultfloor
{

/**
 * Says how much of the guest's time passes between the windows of a sampled run.
 *
 * It prices instructions and crossings as the windows so far did, which is how the result is
 * estimated. Each window revises the estimate of the past too. A clock must not jump, so it then
 * runs a little faster or slower until it has caught up.
 */
class Pacer
{
  public:
    /** What the core has done, and the cycles that each cause has had. */
    struct Tally
    {
        enum Cause
        {
            UserInstruction,
            KernelInstruction,
            Entry,
            Return,
            Causes
        };
        using Amounts = std::array<double, Causes>;

        Amounts counts = {}, cycles = {};

        Tally
        operator+(const Tally &other) const
        {
            return combined(other, 1);
        }

        Tally
        operator-(const Tally &other) const
        {
            return combined(other, -1);
        }

        double
        allCycles() const
        {
            return std::accumulate(cycles.begin(), cycles.end(), 0.0);
        }

      private:
        Tally
        combined(const Tally &other, double sign) const
        {
            Tally result = *this;
            for (size_t cause = 0; cause < Causes; cause++) {
                result.counts[cause] += sign * other.counts[cause];
                result.cycles[cause] += sign * other.cycles[cause];
            }
            return result;
        }
    };

    explicit Pacer(double period) : period(period)
    {}

    /** The cycles that the clock gets for these counts. */
    double
    price(const Tally::Amounts &counts) const
    {
        return gain * estimate(counts);
    }

    /** By the window's end the region has done `counts`, and the clock has run `clocked` cycles. */
    void
    learn(const Tally &window, const Tally::Amounts &counts, double clocked)
    {
        measured = measured + window;
        for (size_t cause = 0; cause < Tally::Causes; cause++) {
            // What no window has held costs as much as its neighbour, which is most like it.
            const size_t like = measured.counts[cause] ? cause : cause ^ 1;
            if (measured.counts[like])
                rates[cause] = measured.cycles[like] / measured.counts[like];
        }
        const double instructions =
            counts[Tally::UserInstruction] + counts[Tally::KernelInstruction];
        const double wanted = estimate(counts), of_a_period = wanted * period / instructions;
        gain = std::clamp(1 + (wanted - clocked) / of_a_period, 1 / mostGain, mostGain);
    }

  private:
    static constexpr double mostGain = 4;

    double
    estimate(const Tally::Amounts &counts) const
    {
        return std::inner_product(counts.begin(), counts.end(), rates.begin(), 0.0);
    }

    double period, gain = 1;
    Tally measured;
    Tally::Amounts rates = {1, 1, 0, 0};
};

} // namespace faultfloor

#endif
