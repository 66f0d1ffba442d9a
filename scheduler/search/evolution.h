#pragma once

#include <Eigen/Core>
#include <vector>

#include "scheduler/search/history.h"
#include "support/random.h"

namespace sweep {

// What CMA-ES has learned: a Gaussian over the ordered dimensions, adapted as in Hansen's tutorial (2016), whose
// symbols the code keeps, and a probability for each value of each categorical dimension.
class Evolution {
 public:
  // Centred on `guides` if there are any, else on `centre`.
  Evolution(const Space& space, const Point& centre, const History::Entries& guides, std::size_t generation_size);

  std::size_t generation_size() const { return generation_size_; }
  // Whether it has shrunk to a point or stopped making progress, and should start again.
  bool is_spent() const;

  // Not snapped. A `reach` above 1 widens the distribution.
  Point sample(Random& random, double reach) const;

  // One generation, best first.
  void learn(const History::Entries& ranked, Random& random);

  // Keeps the Gaussian wide enough to travel, when what it is after has changed.
  void stir();

 private:
  double widest_deviation() const;  // in units of sigma
  Eigen::VectorXd step_to(const Point& point, Random& random) const;
  void adapt_gaussian(const History::Entries& parents, const Eigen::VectorXd& weights, Random& random);
  void adapt_categories(const History::Entries& parents, const Eigen::VectorXd& weights);

  const Space* space_;
  std::size_t generation_size_;
  std::vector<std::size_t> ordered_;  // the dimensions of the Gaussian
  std::vector<std::size_t> categorical_;
  std::vector<Eigen::VectorXd> probabilities_;

  Eigen::VectorXd mean_;
  double sigma_;
  Eigen::MatrixXd covariance_;
  Eigen::MatrixXd root_;  // its symmetric square root
  Eigen::MatrixXd inverse_root_;
  Eigen::VectorXd sigma_path_;
  Eigen::VectorXd covariance_path_;
  int generation_ = 0;
  double best_loss_;
  int improved_at_ = 0;
};

}  // namespace sweep
