package profile

import "github.com/muster/muster/gang/score"

// cleanest makes [score.Cleanest] from {"key": ..., "intensity": {...}}.
func cleanest(settings func(any) error) (Policy, error) {
	var s struct {
		Key       string             `json:"key"`
		Intensity map[string]float64 `json:"intensity"`
	}
	if err := settings(&s); err != nil {
		return Policy{}, err
	}
	scorer, err := score.Cleanest(s.Key, s.Intensity)
	return Policy{Node: scorer, Domain: scorer}, err
}

// efficient makes [score.Efficient] from {"key": ..., "workPerJoule": {...}}.
func efficient(settings func(any) error) (Policy, error) {
	var s struct {
		Key          string             `json:"key"`
		WorkPerJoule map[string]float64 `json:"workPerJoule"`
	}
	if err := settings(&s); err != nil {
		return Policy{}, err
	}
	scorer, err := score.Efficient(s.Key, s.WorkPerJoule)
	return Policy{Node: scorer, Domain: scorer}, err
}

// consolidate makes [score.Consolidate] from {"resource": ..., "agents": ...}.
func consolidate(settings func(any) error) (Policy, error) {
	var s struct {
		Resource string `json:"resource"`
		Agents   uint16 `json:"agents"`
	}
	err := settings(&s)
	return Policy{Node: score.Consolidate(s)}, err
}
