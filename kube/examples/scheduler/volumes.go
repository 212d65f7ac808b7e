package main

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/component-helpers/storage/volume"

	"github.com/muster/muster/snapshot"
)

// chooseVolumes writes the choice for every claim. That is never taken back: the next attempt finds
// it, and goes on from there.
func (s *scheduler) chooseVolumes(ctx context.Context, namespace string, volumes []snapshot.VolumeBinding) error {
	for _, b := range volumes {
		write := func() error { return s.chooseVolume(ctx, namespace, b) }
		if err := persist(ctx, func() error { return retry.RetryOnConflict(retry.DefaultRetry, write) }); err != nil {
			return fmt.Errorf("choosing the volume of claim %q: %w", b.Claim, err)
		}
	}
	return nil
}

func (s *scheduler) awaitVolumes(ctx context.Context, snap *snapshot.Snapshot, namespace string, volumes []snapshot.VolumeBinding) error {
	for _, b := range volumes {
		if err := poll(ctx, func(ctx context.Context) (bool, error) { return s.hasVolume(ctx, snap, namespace, b) }); err != nil {
			return fmt.Errorf("waiting for the volume of claim %q: %w", b.Claim, err)
		}
	}
	return nil
}

// chooseVolume reserves a volume for a claim, or selects its node. Controllers do the rest.
func (s *scheduler) chooseVolume(ctx context.Context, namespace string, b snapshot.VolumeBinding) error {
	claims, volumes := s.client.CoreV1().PersistentVolumeClaims(namespace), s.client.CoreV1().PersistentVolumes()
	claim, err := claims.Get(ctx, b.Claim, metav1.GetOptions{})
	if err != nil {
		return err
	}
	switch selected := claim.Annotations[volume.AnnSelectedNode]; {
	case claim.Spec.VolumeName != "" || b.Node != "" && selected == b.Node:
		return nil // hasVolume judges what it has
	case selected != "":
		return errClaimChanged
	case b.Node != "":
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, b.Node)
		_, err = claims.Update(ctx, claim, metav1.UpdateOptions{})
		return err
	}
	chosen, err := volumes.Get(ctx, b.Volume, metav1.GetOptions{})
	switch {
	case err != nil || volume.IsVolumeBoundToClaim(chosen, claim):
		return err
	case chosen.Spec.ClaimRef != nil:
		return errClaimChanged
	}
	chosen.Spec.ClaimRef = &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: claim.Name, UID: claim.UID}
	metav1.SetMetaDataAnnotation(&chosen.ObjectMeta, volume.AnnBoundByController, "yes")
	_, err = volumes.Update(ctx, chosen, metav1.UpdateOptions{})
	return err
}

// hasVolume reports whether a claim is bound as planned, and fails if it no longer can be.
func (s *scheduler) hasVolume(ctx context.Context, snap *snapshot.Snapshot, namespace string, b snapshot.VolumeBinding) (bool, error) {
	claim, err := s.client.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, b.Claim, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	bound := claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted)
	switch {
	case bound && b.Volume != "" && claim.Spec.VolumeName != b.Volume:
		return false, errClaimChanged
	case !bound && b.Node != "" && claim.Annotations[volume.AnnSelectedNode] != b.Node:
		return false, errClaimChanged // which is how a provisioner asks for another node
	case !bound && b.Node != "":
		return false, nil
	}
	got, err := s.client.CoreV1().PersistentVolumes().Get(ctx, cmp.Or(b.Volume, claim.Spec.VolumeName), metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if node, provisioned := snap.Node(b.Node); !volume.IsVolumeBoundToClaim(got, claim) || provisioned && volume.CheckNodeAffinity(got, node.Labels) != nil {
		return false, errClaimChanged
	}
	return bound, nil
}
